package eval

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMaskMetricsMatchNumpy(t *testing.T) {
	var want struct {
		CIoU, GIoU float64
		Cases      []struct {
			Shapes              json.RawMessage
			Mask                mask.Mask
			Intersection, Union int
		}
	}
	testkit.Check(jsonfile.Read("testdata/masks.json", &want))
	t.Chdir(t.TempDir())
	var predictions []Prediction
	for i, c := range want.Cases {
		id := fmt.Sprintf("%02d", i)
		put("reasonseg/"+id+".json", fmt.Sprintf(`{"text": ["it"], "is_sentence": false, "shapes": %s}`, c.Shapes))
		put("reasonseg/"+id+".png", blankPhoto(c.Mask.Width, c.Mask.Height))
		predictions = append(predictions, Prediction{ID: id, Mask: &c.Mask})
	}
	result := scoreOf(t, loadSet(t, "reasonseg", Source{}), predictions...)
	for i, c := range want.Cases {
		if v := result.Verdicts[i]; v.Intersection != c.Intersection || v.Union != c.Union {
			t.Errorf("got %+v, want %d of %d", v, c.Intersection, c.Union)
		}
	}
	// LISA adds 1e-5 to each union.
	testkit.Near(t, "gIoU and cIoU", []float64{result.Score / 100, partOf(result, "cIoU") / 100}, []float64{want.GIoU, want.CIoU}, 1e-6)
}

func TestRefCOCOKeepsEveryTargetInTheUnion(t *testing.T) {
	enterSets(t)
	set := loadSet(t, "refcoco", Source{})
	for _, second := range [][]Prediction{nil, {{ID: "20", Answer: "no"}}, {{ID: "20", Mask: &mask.Mask{Height: 1, Width: 1}}}} {
		result := scoreOf(t, set, append(second, set.Ideal(0))...)
		expectScores(t, result, 100*16.0/(16+64), 1, 0)
		if len(result.Unparsed) != len(second) {
			t.Error(result)
		}
	}
}

func TestRefCOCOSplitsAndFlattenedRows(t *testing.T) {
	enterSets(t)
	if set := loadSet(t, "refcocog", Source{References: []string{"."}, Split: "TESTB"}); len(set.Questions) != 2 || set.Questions[1].ID != "1" {
		t.Errorf("got %+v", set.Questions)
	}
	flat := put("flat/refcoco_val.json", `[{"img_id": "COCO_train2014_000000000001_8", "sents": "a cat", "bbox": [9, 0, 4, 4], "height": 10, "width": 20}]`)
	set := loadSet(t, "refcoco", within("refcoco/instances.json", "flat"))
	expectScores(t, scoreOf(t, set, Prediction{ID: set.Questions[0].ID, Mask: columns(9, 13)}), 40, 0.4)
	_, err := refCOCO.Load(t.Context(), within(flat))
	testkit.Mentions(t, err, flat, "second --references")
}
