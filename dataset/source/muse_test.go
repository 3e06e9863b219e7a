package source

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fovea-vlm/fovea/internal/geom"
)

const (
	museCup   = `{"segmentation": [[0, 0, 2, 0, 2, 9, 0, 9]], "category_name": "cup", "rephrased_name": "a red cup"}`
	museSpoon = `{"segmentation": {"size": [2, 3], "counts": [5, 1]}, "rephrased_name": "a spoon"}`
	museSound = `{"coco_url": "http://example.com/val2017/a.jpg", "width": 3, "height": 2.0, "ann_list": [{}],
		"questions": ["How to stir tea?", "What holds tea?"], "answers": [[` + museSpoon + `, ` + museCup + `], [` + museCup + `]],
		"text_answers": ["Put the spoon {seg} in the cup {seg}.", null]}`
)

func TestMUSE(t *testing.T) {
	spec := specFor(t, "muse", `[`+museSound+`, {"file_name": "b.jpg", "width": 3, "height": 2, "questions": ["Tea?"], "answers": [[`+museCup+`]]}]`)
	spec.Images = "photos"
	images, cup := readSound(t, spec), Instance{Class: "cup", Box: geom.Sized(0, 0, 2, 2), Stuff: true}
	want := []Image{{
		ImageFile: ImageFile{"photos", "a.jpg", "val2017"}, Width: 3, Height: 2,
		Instances: []Instance{{Class: "a spoon", Box: geom.Sized(2, 1, 1, 1), Stuff: true}, cup},
		Queries: []Query{
			{Kind: Reasons, Text: "How to stir tea?", Answer: "Put the spoon [SEG] in the cup [SEG].", Targets: []int{0, 1}},
			{Kind: Reasons, Text: "What holds tea?", Targets: []int{1}},
		},
	}, {
		ImageFile: ImageFile{Root: "photos", Name: "b.jpg"}, Width: 3, Height: 2,
		Instances: []Instance{cup}, Queries: []Query{{Kind: Reasons, Text: "Tea?", Targets: []int{0}}},
	}}
	if diff := cmp.Diff(want, images, cmpopts.IgnoreTypes(Origin{}, Outline{})); diff != "" {
		t.Fatal(diff)
	}
	wantPixels(t, images[0].Instances[0].Outline, 0, 0, 0, 0, 0, 1)
	wantPixels(t, images[0].Instances[1].Outline, 1, 1, 0, 1, 1, 0)
}

func TestBadMUSERecords(t *testing.T) {
	edited := func(old, replacement string) Spec {
		return specFor(t, "muse", "["+strings.Replace(museSound, old, replacement, 1)+"]")
	}
	for _, test := range []struct {
		old, replacement string
		sound            int
		want             string
	}{
		{"cup {seg}", "cup", 1, "question 1: malformed record: its text answer has 1 {seg} for 2 masks"},
		{"Put", "[SEG]", 1, "3 {seg} for 2 masks"},
		{"What holds tea?", " ", 1, "question 2: empty message"},
		{"[5, 1]", "[5]", 1, "mask 1: "},
		{"[0, 0, 2, 0, 2, 9, 0, 9]", "[7, 7, 9, 7, 9, 9]", 1, "mask 2: it covers no pixel"},
		{", 2, 9, 0, 9", "", 1, "2 point(s)"},
		{`"a spoon"`, "null", 1, "category_name"},
		{", null]", "]", 0, "2 questions, 2 answers and 1 text_answers"},
		{"coco_url", "url", 0, "file_name"},
		{"2.0", "0", 0, "height"},
	} {
		wantOneProblem(t, edited(test.old, test.replacement), test.sound, "record 1", test.want)
	}
	wantRefusal(t, specFor(t, "muse", "[]"), "no records")
}
