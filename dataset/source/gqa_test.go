package source

import (
	"path/filepath"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const gqaGraphs = `{
	"7": {"width": 100, "height": 50, "objects": {
		"10": {"name": "Cat ", "x": 90, "y": -5, "w": 20, "h": 15, "attributes": ["black", "Black", "small"], "relations": [{"object": "9"}]},
		"9": {"name": "mat", "x": 1, "y": 2, "w": 3, "h": 4, "attributes": []},
		"11": {"name": "sky", "x": 100, "y": 0, "w": 5, "h": 5},
		"12": {"name": "rug", "y": 0, "w": 5, "h": 5}}},
	"8": {"width": 9, "height": 9, "objects": {"1": {"name": "dog", "x": 0, "y": 0, "w": 1, "h": 1}}},
	"9": {"objects": {}}}`

func TestGQA(t *testing.T) {
	folder := scatter(t, map[string]string{"graphs.json": gqaGraphs, "questions.json": `{
		"10": {"imageId": "7", "question": "Is the cat on the mat?", "answer": "yes", "fullAnswer": "Yes, it is.",
			"annotations": {"question": {"10": "9", "2:4": 10}}, "semantic": [{"argument": "mat (9)"}]},
		"2": {"imageId": "n5", "question": "Why?", "answer": "so", "annotations": {"question": {"0": "9"}}},
		"3": {"imageId": 7, "question": "What is there?", "answer": "cat", "fullAnswer": "A cat.", "annotations": {"question": {}},
			"semantic": [{"argument": "dog (-)"}, {"argument": "_,on,s (9,10) "}, {"argument": "mat (9)"}]},
		"4": {"imageId": "8", "question": "Held back?"},
		"5": []}`})
	graphs, questions := filepath.Join(folder, "graphs.json"), filepath.Join(folder, "questions.json")
	cats := Image{ImageFile: ImageFile{Name: "7"}, IDs: []string{"vg:7"}, Width: 100, Height: 50, Instances: []Instance{
		{Class: "mat", Box: geom.Sized(1, 2, 3, 4)},
		{Class: "cat", Box: geom.Sized(90, 0, 10, 10), Traits: &Traits{Has: []Attribute{{Name: "black"}, {Name: "small"}}}},
	}}
	dogs := Image{ImageFile: ImageFile{Name: "8"}, IDs: []string{"vg:8"}, Width: 9, Height: 9, Instances: []Instance{{Class: "dog", Box: geom.Sized(0, 0, 1, 1)}}}
	problems := []string{"id 7, object 11: bad box", "id 7, object 12: bad box", "id 9: malformed record"}
	expectGathered(t, Spec{Format: "gqa", Path: graphs}, []Image{cats, dogs}, problems...)

	cats.Queries = []Query{
		{Text: "What is there?", Answer: "A cat.", Accepted: []string{"cat"}, Targets: []int{0, 1}},
		{Text: "Is the cat on the mat?", Answer: "Yes, it is.", Accepted: []string{"yes"}, Targets: []int{1, 0}},
	}
	bare := Image{ImageFile: ImageFile{Name: "n5"}, IDs: []string{"vg:n5"}, Queries: []Query{{Text: "Why?", Answer: "so", Accepted: []string{"so"}}}}
	expectGathered(t, Spec{Format: "gqa", Path: questions, With: graphs}, []Image{cats, bare},
		append(problems, "id 4: malformed record", "id 5: malformed record")...)
	expectUnusable(t, Spec{Format: "gqa", Path: graphs, With: questions}, "questions.json", "scene graphs")
}

func TestRealGQA(t *testing.T) {
	folder := testkit.RealData(t, "sources", "gqa")
	for file, want := range map[string][4]int{"sceneGraphs_sample.json": {4, 59, 0, 0}, "questions1.json": {1, 0, 1, 0}} {
		if got := tally(t, Spec{Format: "gqa", Path: filepath.Join(folder, file)}); got != want {
			t.Errorf("%s: got %v, want %v", file, got, want)
		}
	}
}
