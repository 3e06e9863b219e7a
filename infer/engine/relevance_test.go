package engine

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestRelevanceMatchesTransformers(t *testing.T) {
	var want map[string][]float32
	testkit.Check(jsonfile.Read(filepath.Join("testdata", "relevance.json"), &want))
	fixture.EachFamily(t, func(t *testing.T, family string) {
		e := open(t, Options{Model: fixture.Model(family), DType: "float32", Gradients: true})
		live := e.model.Device.Live()
		got := testkit.Must(e.Relevance(t.Context(), referenceRequest().Images[0], fixture.Question, "Yes, there is a cat."))
		testkit.Near(t, "relevance", got.Values, want[family], fixture.Tolerance*float64(slices.Max(want[family])))
		if len(got.Values) != got.Rows*got.Cols || e.model.Device.Live() != live {
			t.Errorf("got a %dx%d grid, and %d tensors leaked", got.Cols, got.Rows, e.model.Device.Live()-live)
		}
	})
}
