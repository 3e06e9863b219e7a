package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

var annotationForms = []string{
	`{"segmentation": [[1.5,2.25,-3,40,0.07,6],[7,8]],"area": 702.1057499999998,"iscrowd": 0,"image_id": 1,"bbox": [1.07,2.123456,3,0.5],"category_id": 1,"id": 908400553664}`,
	"{\r\n \"image_id\" : 1 ,\t\"bbox\": [ 1 , 2 , 3 , 4 ] , \"segmentation\": [[]], \"category_id\": 1 }",
	`{"segmentation": {"counts": [81], "size": [9, 9]}, "iscrowd": 1, "image_id": "1", "category_id": 1.0, "bbox": [1e0, 2, 3, 4]}`,
	`{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "note": "}, {", "parts": [{"a": 1}, {"b": 2}]}`,
}

func TestTheScannerAgreesWithTheDecoder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			text := []byte(rapid.SampledFrom(annotationForms).Draw(t, "form"))
			for range rapid.IntRange(0, 2).Draw(t, "changes") {
				text[rapid.IntRange(0, len(text)-1).Draw(t, "at")] = rapid.SampledFrom([]byte(`019-.e,[]{}": \i`)).Draw(t, "to")
			}
			s := annotationScanner{scanner: scanner{text: text}}
			got, want := s.annotation(), cocoAnnotation{}
			if s.failed {
				continue
			}
			err := readRecord(jsontext.NewDecoder(strings.NewReader(string(text[:s.at]))), &want)
			if diff := cmp.Diff(want, got, cmpopts.EquateComparable(crowdFlag{})); err != nil || diff != "" {
				t.Fatalf("%s: %v %s", text, err, diff)
			}
		}
	})
	for _, text := range annotationForms[:2] {
		if s := (&annotationScanner{scanner: scanner{text: []byte(text)}}); s.annotation().ImageID != "1" || s.failed {
			t.Errorf("the scanner declines %s", text)
		}
	}
}

func TestALargeFileIsReadWholeWhereverItIsCut(t *testing.T) {
	for _, forms := range [][]string{annotationForms[:3], annotationForms} {
		const count = 30_000
		var records strings.Builder
		for i := range count {
			records.WriteString(", " + forms[i%len(forms)])
		}
		text := strings.TrimSuffix(cocoWith("", records.String()+`, {"image_id": 3}`), "}") + `, "licenses": [{"id": 1}, {"id": 2}]}`
		images, problems, err := ReadImages(t.Context(), specFor(t, "coco", text))
		if err != nil || len(images[0].Instances) != count+1 || len(problems) != 1 || problems[0].Record != fmt.Sprintf("annotations[%d]", count+1) {
			t.Fatal(err, problems)
		}
		_, _, err = ReadImages(t.Context(), specFor(t, "coco", strings.Replace(text, `{"image_id": 3}`, `{"image_id": ?}`, 1)))
		testkit.Mentions(t, err, fmt.Sprintf("/annotations/%d/image_id", count+1), fmt.Sprint(strings.Index(text, `"image_id": 3}`)+12))
	}
}
