package source

import (
	"maps"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestWhatIsExhaustiveInCOCOsForms(t *testing.T) {
	const text = `{
		"images": [{"id": 1, "coco_url": "http://example.com/train2017/000000000009.jpg", "width": 9, "height": 9,
			"neg_category_ids": ["3"], "not_exhaustive_category_ids": [2.0]}],
		"categories": [{"id": 1, "name": "mug"}, {"id": 2, "name": "mug:handle"}, {"id": 3, "name": "bow_(weapon)"}, {"id": 4, "name": "unverified"}],
		"annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5], "segmentation": [{"size": [9, 9], "counts": [0, 2, 79]}, {"size": [9, 9], "counts": [78, 3]}]},
			{"image_id": 1, "category_id": 2, "bbox": [0, 0, 2, 2]}]}`
	for _, format := range []string{"coco", "lvis", "paco", "partimagenet", "pascal-part"} {
		images, problems, err := ReadImages(t.Context(), specFor(t, format, text))
		if err != nil || len(problems) > 0 {
			t.Fatal(err, problems)
		}
		image, onlyParts := images[0], format == "partimagenet" || format == "pascal-part"
		if got := slices.Sorted(maps.Keys(image.Exhaustive)); !slices.Equal(got, []string{"bow_(weapon)", "mug"}) {
			t.Errorf("%s: %v are exhaustive", format, got)
		}
		if image.Name != "000000000009.jpg" || image.Instances[0].Stuff != onlyParts || !image.Instances[1].Stuff {
			t.Errorf("%s: got %+v", format, image)
		}
		if area := testkit.Must(image.Instances[0].Outline.Mask(9, 9)).Area(); area != 5 {
			t.Errorf("a list of RLEs covers %d pixels, want 5", area)
		}
	}
}

func TestRealCaptions(t *testing.T) {
	images, problems, err := ReadImages(t.Context(), Spec{Format: "coco", Path: testkit.RealData(t, "sources", "coco", "annotations", "captions_val2017.json")})
	captions := 0
	for _, image := range images {
		if captions += len(image.Captions); image.Exhaustive != nil {
			t.Fatal("captions make nothing absent")
		}
	}
	if err != nil || len(problems) > 0 || len(images) != 128 || captions != 640 {
		t.Errorf("got %d captions on %d images, %v, %v", captions, len(images), problems, err)
	}
}
