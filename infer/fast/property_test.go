package fast

import (
	"context"
	"encoding/json"
	"fmt"
	"image"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

var (
	anyBox = rapid.Custom(func(t *rapid.T) string {
		from, to := rapid.Float64Range(0, 0.6), rapid.SampledFrom([]float64{1, 0.9, 0.601, 0.5, 0.001, 7})
		return fmt.Sprintf("[%.3f, %.3f, %.3f, %.3f]", from.Draw(t, "left"), to.Draw(t, "right"), from.Draw(t, "top"), to.Draw(t, "bottom"))
	})
	anyPhrase = rapid.SampledFrom([]string{refuses("a", "b").text, protocol.RefusalOpening, protocol.NoBox, protocol.SegToken, ":", ",", "\n", "%s", "\xff"})
	anyPieces = rapid.SliceOfN(rapid.OneOf(anyBox, anyPhrase, rapid.String()), 0, 9)
)

// An untrained model writes anything.
type untrained struct {
	fake
	t *rapid.T
}

func (m *untrained) Generate(_ context.Context, request infer.Request) (infer.Result, error) {
	result := infer.Result{Answer: strings.Join(anyPieces.Draw(m.t, "reply"), "")}
	result.Opening = infer.OpeningOutcome{Greedy: rapid.Bool().Draw(m.t, "greedy"), Taken: rapid.Bool().Draw(m.t, "taken")}
	if request.Adapter == segAdapter {
		size := request.Images[0].Bounds().Size()
		across, down := rapid.IntRange(0, size.X), rapid.IntRange(0, size.Y)
		for range rapid.IntRange(0, 2).Draw(m.t, "masks") {
			blob := image.NewGray(image.Rect(across.Draw(m.t, "x0"), down.Draw(m.t, "y0"), across.Draw(m.t, "x1"), down.Draw(m.t, "y1")))
			for i := range blob.Pix {
				blob.Pix[i] = 255
			}
			result.Masks = append(result.Masks, mask.FromGray(blob, size.Y, size.X))
		}
	}
	return result, nil
}

func TestNothingThatAdaptersWriteBreaksARun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bounds := image.Rect(0, 0, rapid.IntRange(1, 150).Draw(t, "width"), rapid.IntRange(1, 150).Draw(t, "height"))
		options := Options{
			System:  rapid.SampledFrom([]System{Auto, Two, One}).Draw(t, "system"),
			Without: rapid.SliceOfN(rapid.SampledFrom([]Part{Clues, Missing, Proposal, Seg}), 0, 2).Draw(t, "without"),
		}
		options.Segment = rapid.Bool().Draw(t, "segment")
		options.Segment = options.Segment && options.Check() == nil
		model := &untrained{fake{stretches: rapid.Bool().Draw(t, "stretches")}, t}
		result, err := testkit.Must(New(model, options)).Answer(t.Context(), infer.Ask(question, image.NewGray(bounds.Add(image.Pt(9, -5)))))
		if err != nil {
			t.Fatal(err)
		}
		boxes := []*geom.Box{result.Evidence.Region}
		for _, object := range result.Evidence.Objects {
			boxes = append(boxes, &object.Box, &object.Region, object.Proposed)
			if object.Mask != nil && geom.Of(object.Mask.Bounds()) != object.Box {
				t.Fatalf("the box %v is not tight around its mask", object.Box)
			}
		}
		for _, box := range boxes {
			if box != nil && (box.Area() == 0 || !geom.Of(bounds).Contains(*box)) {
				t.Fatalf("the box %v is empty or outside %v", *box, bounds)
			}
		}
		if _, err := json.Marshal(result); err != nil {
			t.Fatal(err)
		}
	})
}
