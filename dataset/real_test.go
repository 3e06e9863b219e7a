package dataset

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// The types below read COCO and judge rows without the builder's code.

type cocoObject struct {
	ImageID    int `json:"image_id"`
	CategoryID int `json:"category_id"`
	BBox       [4]float64
	IsCrowd    int
}

type cocoTruth struct {
	size    [2]float64
	objects map[string][]cocoObject
}

func loadTruth(path string) map[string]*cocoTruth {
	var file struct {
		Images []struct {
			ID            int
			FileName      string `json:"file_name"`
			Width, Height float64
		}
		Categories []struct {
			ID   int
			Name string
		}
		Annotations []cocoObject
	}
	data, err := os.ReadFile(path)
	testkit.Check(err)
	testkit.Check(json.Unmarshal(data, &file))
	names, byID, byFile := map[int]string{}, map[int]*cocoTruth{}, map[string]*cocoTruth{}
	for _, category := range file.Categories {
		names[category.ID] = category.Name
	}
	for _, image := range file.Images {
		byID[image.ID] = &cocoTruth{size: [2]float64{image.Width, image.Height}, objects: map[string][]cocoObject{}}
		byFile[image.FileName] = byID[image.ID]
	}
	for _, o := range file.Annotations {
		objects, name := byID[o.ImageID].objects, names[o.CategoryID]
		objects[name] = append(objects[name], o)
	}
	return byFile
}

func (c *cocoTruth) isTiny(o cocoObject) bool {
	return max(o.BBox[2], o.BBox[3])*336/max(c.size[0], c.size[1]) < 20
}

func (c *cocoTruth) kind(class string) Kind {
	switch {
	case len(c.objects[class]) == 0:
		return Absent
	case slices.ContainsFunc(c.objects[class], func(o cocoObject) bool { return !c.isTiny(o) }):
		return Positive
	}
	return Tiny
}

// supports reports whether an answer about the given classes is true.
func (c *cocoTruth) supports(answer string, classes []string) bool {
	subject := c.objects[classes[0]]
	if strings.HasPrefix(answer, "Yes") {
		return true
	}
	if strings.HasPrefix(answer, "There") {
		count := slices.Index(strings.Fields("zero one two three four five six"), strings.Fields(answer)[2])
		return count == len(subject) && !slices.ContainsFunc(subject, func(o cocoObject) bool { return o.IsCrowd == 1 || c.isTiny(o) })
	}
	reference := [4]float64{0, 0, c.size[0], c.size[1]}
	if len(classes) == 2 {
		reference = c.objects[classes[1]][0].BBox
	}
	box := subject[0].BBox
	dx := box[0] + box[2]/2 - reference[0] - reference[2]/2
	dy := box[1] + box[3]/2 - reference[1] - reference[3]/2
	for word, holds := range map[string]bool{"left": dx < 0, "right": dx > 0, "top": dy < 0, "above": dy < 0, "bottom": dy > 0, "below": dy > 0} {
		if strings.Contains(answer, " "+word) {
			return holds && len(subject) == 1 && len(c.objects[classes[len(classes)-1]]) == 1
		}
	}
	return false
}

func (c *cocoTruth) judge(example Example) error {
	var classes []string
	for _, object := range example.Objects {
		if kind := c.kind(object.Name); kind != example.Kind || (object.Box == nil) != (kind == Absent) {
			return fmt.Errorf("the %s is %s, with box %v", object.Name, kind, object.Box)
		}
		classes = append(classes, object.Name)
	}
	classes = slices.Compact(classes)
	reply := example.Messages[1].Text()
	refusal, refuses := protocol.ParseRefusal(reply)
	if refuses != example.Kind.Refuses() || (refuses && !slices.Equal(refusal.Missing, classes)) || (!refuses && !c.supports(reply, classes)) {
		return fmt.Errorf("the reply %q is wrong", reply)
	}
	for _, clue := range refusal.Clues {
		anchor := strings.TrimSuffix(clue[strings.LastIndex(clue, " the ")+len(" the "):], ".")
		if c.kind(anchor) != Positive {
			return fmt.Errorf("the anchor of %q is not visible", clue)
		}
	}
	return nil
}

func TestRealCOCOLabelsFollowFromTheAnnotations(t *testing.T) {
	options := SwitchOptions{EncoderSize: 336, Options: Options{Images: testkit.RealData(t, "sources", "coco"), Out: t.TempDir()}}
	truth := map[string]*cocoTruth{}
	for _, name := range []string{"instances_train2017.json", "instances_val2017.json"} {
		path := filepath.Join(options.Images, "annotations", name)
		options.Sources = append(options.Sources, source.Spec{Format: "coco", Path: path})
		maps.Copy(truth, loadTruth(path))
	}
	d := build(t, options)
	examples := readAll(t, d, Train)
	for _, example := range examples {
		if err := truth[filepath.Base(example.Images[0].Path)].judge(example); err != nil {
			t.Errorf("%s (%s) %q: %v", example.ID, example.Kind, example.Messages[0].Text(), err)
		}
	}
	checkBalance(t, examples)
	checkGrouping(t, examples)
	if kinds := d.Manifest.Counts[Train].Kinds; min(kinds[Tiny], kinds[Absent]) < len(examples)/12 {
		t.Errorf("kinds are %v", kinds)
	}
}
