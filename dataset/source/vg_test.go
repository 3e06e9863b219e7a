package source

import (
	"path/filepath"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestVisualGenome(t *testing.T) {
	folder := scatter(t, map[string]string{
		"image_data.json": `[{"image_id": 1, "width": 100, "height": 50, "url": "https://example.com/VG_100K_2/1.jpg", "coco_id": 42},
			{"id": 2, "width": 9, "height": 9, "coco_id": null}, {"image_id": 3, "width": 9, "height": 9}]`,
		"objects.json": `[{"image_id": 1, "objects": [
			{"object_id": 5, "merged_object_ids": [6], "names": [" Traffic  LIGHT", "lamp"], "x": 90, "y": 0, "w": 20, "h": 10},
			{"object_id": 7, "names": ["sky"], "x": 0, "y": 60, "w": 5, "h": 5},
			{"object_id": 8, "names": [], "x": 0, "y": 0, "w": 5, "h": 5}]}, {"image_id": 4, "objects": []}]`,
		"attributes.json": `[{"image_id": 1, "attributes": [{"object_id": 5, "attributes": ["Red "]}, {"object_id": 6, "attributes": ["red", "tall"]},
			{"object_id": 9, "name": "pole", "x": 1, "y": 2, "w": 3, "h": 4}]}]`,
		"region_descriptions.json": `[{"id": 2, "regions": [{"region_id": 1, "phrase": "A red Light ", "x": -1, "y": 2, "width": 4, "height": 5},
			{"region_id": 2, "phrase": " ", "x": 0, "y": 0, "width": 4, "height": 5}, {"region_id": 3, "phrase": "far", "x": 9, "y": 0, "width": 4, "height": 5}]}]`,
		"question_answers.json": `[{"id": 1, "qas": [{"question": "What is it on?", "answer": "A pole.", "q_objects": [{"object_id": 9}, {"object_id": 7}, {"object_id": 6}]},
			{"qa_id": 2, "question": "Why?"}]}]`,
		"relationships.json": `[{"image_id": 1, "relationships": []}]`,
	})
	lights := Image{
		ImageFile: ImageFile{Name: "1", Folder: "VG_100K_2"}, IDs: []string{"vg:1", "coco:42"}, Width: 100, Height: 50,
		Instances: []Instance{
			{Class: "traffic light", Box: geom.Sized(90, 0, 10, 10), Traits: &Traits{Has: []Attribute{{Name: "red"}, {Name: "tall"}}}},
			{Class: "pole", Box: geom.Sized(1, 2, 3, 4)},
		},
		Queries: []Query{{Text: "What is it on?", Answer: "A pole.", Accepted: []string{"a pole"}, Targets: []int{1, 0}}},
	}
	described := Image{
		ImageFile: ImageFile{Name: "2"}, IDs: []string{"vg:2"}, Width: 9, Height: 9,
		Queries: []Query{{Kind: Refers, Text: "A red Light", Region: new(geom.Sized(0, 2, 3, 5))}},
	}
	badRegions := []string{"record 1 (id 2), region 2: empty message", "record 1 (id 2), region 3: bad box"}
	expectGathered(t, Spec{Format: "vg", Path: folder}, []Image{lights, described},
		"record 1 (id 1), object 7: bad box", "record 1 (id 1), object 8: malformed record", "record 2 (id 4): unknown image",
		badRegions[0], badRegions[1], "record 1 (id 1), question 2: empty message")
	expectGathered(t, Spec{Format: "vg", Path: filepath.Join(folder, "region_descriptions.json")}, []Image{described}, badRegions...)
	expectGathered(t, Spec{Format: "vg", Path: filepath.Join(folder, "relationships.json")}, nil, "record 1 (id 1): malformed record")

	expectUnusable(t, Spec{Format: "vg", Path: t.TempDir()}, "holds none of objects.json")
	expectUnusable(t, Spec{Format: "vg", Path: scatter(t, map[string]string{"objects.json": "[]"})}, "image_data.json")
}

func TestRealVisualGenome(t *testing.T) {
	if got, want := tally(t, Spec{Format: "vg", Path: testkit.RealData(t, "sources", "visual_genome")}), [4]int{5, 177, 1278 + 721, 0}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
