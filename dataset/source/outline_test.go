package source

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// instanceWith reads an annotation with this segmentation, which must never spoil its record.
func instanceWith(t *testing.T, segmentation string) Instance {
	t.Helper()
	annotation := `, {"id": 99, "image_id": 2, "category_id": 1, "bbox": [0, 0, 1, 1], "segmentation": ` + segmentation + `}`
	images, problems, err := ReadImages(t.Context(), specFor(t, "coco", cocoWith("", annotation)))
	if err != nil || len(problems) > 0 {
		t.Fatal(segmentation, err, problems)
	}
	if images[0].Instances[0].Outline.Exists() {
		t.Error("an annotation with no segmentation has an outline")
	}
	return images[1].Instances[0]
}

func TestEveryFormOfOutline(t *testing.T) {
	want := testkit.Must(mask.FromRuns([]int{4, 2, 1, 2, 3}, 3, 4))
	for _, segmentation := range []string{
		`[[1,1,3,1,3,3,1,3]]`,
		"[\r\n\t[1.0, 1, 3.04, 1, 3, 9.25, 1, 9.25]\r\n]",
		`[[1, 1, 2, 1, 2, 3, 1, 3], [2, 1, 3, 1, 3, 3, 2, 3], [-5, -5, -1, -5, -1, -1]]`,
		`[[1.001, 0.9999999999999999, 3, 1, 3, 3, 1, 3]]`,
		`[[1, 1, 3e0, 1, 3, 30e-1, 1, 3]]`,
		`[["1", "1", 3e0, 0.1E+1, 3, 3, 1, 3]]`,
		`{"counts": [4, 2, 1, 2, 3], "size": [3, 4]}`,
		`{"counts": [4, 1, 0, 1, 1, 2, 3], "size": [3, 4]}`,
		`{"size": [3, 4], "counts": "42102"}`,
	} {
		outline := instanceWith(t, segmentation).Outline
		if got, err := outline.Mask(3, 4); err != nil || got != want || !outline.Exists() {
			t.Errorf("%s: got %v, %v; want %v", segmentation, got, err, want)
		}
	}
}

func TestEmptyOutlinesDoNotExist(t *testing.T) {
	for _, segmentation := range []string{`null`, `[]`, "[\n]", `[[]]`, `{}`, `""`} {
		outline := instanceWith(t, segmentation).Outline
		if outline.Exists() {
			t.Errorf("%s exists", segmentation)
		}
		_, err := outline.Mask(3, 4)
		testkit.Mentions(t, err, "annotations[1] (id 99) has no segmentation")
	}
}

func TestBadOutlinesFailOnlyWhenDrawn(t *testing.T) {
	for segmentation, want := range map[string]string{
		`[[1, 1, 3, 3]]`:                          "2 point(s)",
		`[[1, 1, 3, 1, 3, 3], []]`:                "polygon 1 has 0 point(s)",
		`[[1, 1, 3, 1, 3, 3.125], []]`:            "polygon 1 has 0 point(s)",
		`[[1, 1, 3, 1, 3, 18446744073709551619]]`: "too large",
		`7`:                                   "a list of polygons",
		`[[1, 1, 3, 1, 3, null]]`:             "not a finite number",
		`[[[1, 1], [3, 1], [3, 3]]]`:          "not a finite number",
		`[1, 1, 3, 1, 3, 3]`:                  "a list of polygons",
		`"mask.png"`:                          "a list of polygons",
		`{"counts": "42102"}`:                 "an RLE is",
		`{"size": [4, 3], "counts": "42102"}`: "size is [4, 3], but the image's [height, width] is [3, 4]",
		`{"size": [3, 4], "counts": [4, 2]}`:  "only 6 of the 12 pixels",
		`{"size": [3, 4], "counts": "4 2"}`:   "character ' '",
	} {
		_, err := instanceWith(t, segmentation).Outline.Mask(3, 4)
		testkit.Mentions(t, err, "annotations[1] (id 99)", want)
	}
}

func TestInstancesCompareByTheirOutlines(t *testing.T) {
	a, b, c := instanceWith(t, `[[1,1,3,1,3,3]]`), instanceWith(t, `[[1, 1, 3, 1, 3, 3]]`), instanceWith(t, `[[1,1,3,1,3,2]]`)
	if !cmp.Equal(a, b) || cmp.Equal(a, c) {
		t.Errorf("alike: %v; unlike: %v", cmp.Equal(a, b), cmp.Equal(a, c))
	}
}

func TestPolygonsAreKeptExactlyInLittleSpace(t *testing.T) {
	coordinate := rapid.Map(rapid.IntRange(-99_999, 99_999), func(hundredths int) float64 { return float64(hundredths) / 100 })
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(coordinate, 1, 30), 1, 3).Draw(t, "polygons")
		var kept segmentation
		testkit.Check(kept.UnmarshalJSON(testkit.Must(json.MarshalIndent(want, "", "\t"))))
		if got := kept.unpack(); !cmp.Equal(got, want) || len(kept) > 1+len(want)+3*len(slices.Concat(want...)) {
			t.Fatalf("got %v from %d bytes", got, len(kept))
		}
	})
}

// areaOfRuns adds up every second run of an uncompressed RLE.
func areaOfRuns(segmentation []byte) float64 {
	var rle struct{ Counts []float64 }
	testkit.Check(json.Unmarshal(segmentation, &rle))
	area := 0.0
	for i := 1; i < len(rle.Counts); i += 2 {
		area += rle.Counts[i]
	}
	return area
}

// COCO's "area" is that of an object's exact polygons. For a crowd it is often more than the RLE holds.
func TestRealOutlinesFitTheirAreasAndBoxes(t *testing.T) {
	path := testkit.RealData(t, "sources", "coco", "annotations", "instances_val2017.json")
	var file struct {
		Annotations []struct {
			Area         float64
			Segmentation json.RawMessage
		}
	}
	testkit.Check(json.Unmarshal(testkit.Must(os.ReadFile(path)), &file))
	images, problems, err := ReadImages(t.Context(), Spec{Format: "coco", Path: path})
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	drawn := 0
	for _, image := range images {
		for _, instance := range image.Instances {
			m := testkit.Must(instance.Outline.Mask(image.Height, image.Width))
			index, box := instance.Outline.index, instance.Box
			want, slack := file.Annotations[index].Area, box.Width()+box.Height() // half a pixel all around
			if instance.Crowd {
				want, slack = areaOfRuns(file.Annotations[index].Segmentation), 0
			}
			if math.Abs(float64(m.Area())-want) > slack {
				t.Errorf("annotations[%d] has %d pixels, and an area of %v", index, m.Area(), want)
			}
			if m.Area() > 0 && !box.Grow(1, 1).Contains(geom.Of(m.Bounds())) {
				t.Errorf("annotations[%d] covers %v, beyond its box %v", index, m.Bounds(), box)
			}
			drawn++
		}
	}
	if drawn != len(file.Annotations) {
		t.Errorf("drew %d of %d annotations", drawn, len(file.Annotations))
	}
}
