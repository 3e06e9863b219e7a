package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// The types below read COCO and judge rows without the builders' code, at an encoder size of 336.

type cocoObject struct {
	ImageID      int `json:"image_id"`
	CategoryID   int `json:"category_id"`
	BBox         [4]float64
	IsCrowd      int
	Segmentation json.RawMessage
}

func (o cocoObject) box() Box { return geom.Sized(o.BBox[0], o.BBox[1], o.BBox[2], o.BBox[3]) }

func isCrowd(o cocoObject) bool { return o.IsCrowd == 1 }

// cocoTruth is one image's annotations.
type cocoTruth struct {
	whole   Box
	objects map[string][]cocoObject
}

// loadTruth returns the annotations by file name.
func loadTruth(options Options) map[string]*cocoTruth {
	byFile := map[string]*cocoTruth{}
	for _, spec := range options.Sources {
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
		testkit.Check(json.Unmarshal(testkit.Must(os.ReadFile(spec.Path)), &file))
		names, byID := map[int]string{}, map[int]*cocoTruth{}
		for _, category := range file.Categories {
			names[category.ID] = category.Name
		}
		for _, image := range file.Images {
			byID[image.ID] = &cocoTruth{whole: Box{X1: image.Width, Y1: image.Height}, objects: map[string][]cocoObject{}}
			byFile[image.FileName] = byID[image.ID]
		}
		for _, o := range file.Annotations {
			objects, name := byID[o.ImageID].objects, names[o.CategoryID]
			objects[name] = append(objects[name], o)
		}
	}
	return byFile
}

func fileOf(example Example) string { return filepath.Base(example.Images[0].Path) }

func (c *cocoTruth) kind(class string) Kind {
	isLarge := func(o cocoObject) bool { return max(o.BBox[2], o.BBox[3])*336/max(c.whole.X1, c.whole.Y1) >= 20 }
	switch {
	case len(c.objects[class]) == 0:
		return Absent
	case slices.ContainsFunc(c.objects[class], isLarge):
		return Positive
	}
	return Tiny
}

func near(a, b Box) bool {
	return max(math.Abs(a.X0-b.X0), math.Abs(a.Y0-b.Y0), math.Abs(a.X1-b.X1), math.Abs(a.Y1-b.Y1)) < 0.02
}

// at returns the instance that a row's object is, or nothing.
func (c *cocoTruth) at(object Object) []cocoObject {
	for _, o := range c.objects[object.Name] {
		if object.Box != nil && near(o.box().Intersect(c.whole), *object.Box) {
			return []cocoObject{o}
		}
	}
	return nil
}

// covers reports whether a mask is exactly the pixels of some instances. Nil stands for none.
func (c *cocoTruth) covers(got *Mask, objects []cocoObject) bool {
	if got == nil || len(objects) == 0 {
		return got == nil && len(objects) == 0
	}
	bounds := image.Rect(0, 0, int(c.whole.X1), int(c.whole.Y1))
	want := make([]uint8, bounds.Dx()*bounds.Dy())
	for _, o := range objects {
		var drawn Mask
		if polygons := [][]float64{}; json.Unmarshal(o.Segmentation, &polygons) == nil {
			drawn = testkit.Must(mask.FromPolygons(polygons, bounds.Dy(), bounds.Dx()))
		} else {
			testkit.Check(json.Unmarshal(o.Segmentation, &drawn))
		}
		for i, value := range drawn.Window(bounds).Pix {
			want[i] |= value
		}
	}
	return got.Width == bounds.Dx() && got.Height == bounds.Dy() && string(got.Window(bounds).Pix) == string(want)
}

func classesOf(example Example) []string {
	var classes []string
	for _, object := range example.Objects {
		classes = append(classes, object.Name)
	}
	return slices.Compact(classes)
}

// judge returns what is wrong with a row of any builder.
func (c *cocoTruth) judge(example Example) error {
	for _, object := range example.Objects {
		if (object.Box == nil) != (c.kind(object.Name) == Absent) || (object.Box != nil && example.Kind != Segment && c.at(object) == nil) {
			return fmt.Errorf("no %s has the box %v", object.Name, object.Box)
		}
	}
	if len(example.Objects) == 0 {
		return errors.New("it has no objects")
	}
	for _, message := range example.Messages {
		for _, line := range strings.Split(message.Text(), "most likely to appear ")[1:] {
			line = line[:strings.IndexAny(line, ".?")]
			if anchor := line[strings.LastIndex(line, " the ")+len(" the "):]; c.kind(anchor) != Positive {
				return fmt.Errorf("the anchor %q is not visible", anchor)
			}
		}
	}
	judge := map[Kind]func(Example) error{
		Evidence: c.judgeEvidence, Region: c.judgeRegion, Boxes: c.judgeBoxes, Segment: c.judgeSegment, Outlined: c.judgeOutlined,
	}[example.Kind]
	if judge == nil {
		judge = c.judgeFirstLook
	}
	return judge(example)
}

func (c *cocoTruth) judgeFirstLook(example Example) error {
	classes := classesOf(example)
	for _, class := range classes {
		if kind := c.kind(class); kind != example.Kind && (example.Kind != Indirect || kind == Absent) {
			return fmt.Errorf("the %s is %s", class, kind)
		}
	}
	refusal, refuses := protocol.ParseRefusal(example.Messages[1].Text())
	if !refuses {
		return c.judgeAnswer(example)
	}
	if !slices.Equal(refusal.Missing, classes) || example.Kind == Positive {
		return errors.New("it refuses the wrong objects")
	}
	return nil
}

var inPairs = strings.NewReplacer("skis", "pair of skis", "scissors", "pair of scissors")

// judgeAnswer checks a final answer.
func (c *cocoTruth) judgeAnswer(example Example) error {
	asked, answer, classes := example.Messages[0].Text(), example.Messages[1].Text(), classesOf(example)
	asked = asked[strings.LastIndex(asked, "\n")+1:]
	yesOrNo := slices.ContainsFunc([]string{"Is there ", "Can you see ", "Does ", "Is a"}, func(start string) bool { return strings.HasPrefix(asked, start) })
	subject := c.objects[classes[0]]
	var right bool
	switch {
	case len(subject) == 0:
		rest, denies := strings.CutPrefix(answer, "No. ")
		right = rest == inPairs.Replace(protocol.NotThere(classes...)) && denies == yesOrNo
	case yesOrNo:
		right = strings.HasPrefix(answer, "Yes")
	case strings.HasPrefix(answer, "There"):
		count := slices.Index(strings.Fields("zero one two three four five six"), strings.Fields(answer)[2])
		right = count == len(subject) && !slices.ContainsFunc(subject, isCrowd)
	default:
		right = c.placeIsRight(answer)
	}
	if !right {
		return errors.New("the answer is wrong")
	}
	return nil
}

// placeIsRight checks "The cat is on the left." or "The cat is above the dog."
func (c *cocoTruth) placeIsRight(answer string) bool {
	name, place, _ := strings.Cut(strings.Replace(strings.TrimSuffix(answer, "."), " are ", " is ", 1), " is ")
	subject, reference := c.objects[strings.TrimPrefix(name, "The ")], c.whole
	if other := c.objects[place[strings.LastIndex(place, " the ")+len(" the "):]]; len(other) == 1 {
		reference = other[0].box()
	} else if !strings.HasPrefix(place, "on the") && !strings.HasPrefix(place, "at the") {
		return false
	}
	if len(subject) != 1 {
		return false
	}
	x, y := subject[0].box().Center()
	fromX, fromY := reference.Center()
	holds := map[string]bool{"left": x < fromX, "right": x > fromX, "top": y < fromY, "above": y < fromY, "bottom": y > fromY, "below": y > fromY}
	return slices.ContainsFunc(strings.Fields(place), func(word string) bool { return holds[word] })
}

func (c *cocoTruth) judgeEvidence(example Example) error {
	prompt, closeUps := example.Messages[0].Text(), chat.ImageParts(example.Messages)[1:]
	for _, object := range example.Objects {
		if object.Box == nil {
			if !strings.Contains(prompt, object.Name+" is not there") || len(closeUps) > 0 {
				return errors.New("the evidence does not say that it is absent")
			}
			continue
		}
		shows := func(part chat.Part) bool {
			return part.Box.Intersect(*object.Box).Area() > 0 && (part.Mask == nil || c.covers(part.Mask, c.at(object)))
		}
		if len(closeUps) != len(example.Objects) || !slices.ContainsFunc(closeUps, shows) {
			return fmt.Errorf("no close-up shows the %s at %v", object.Name, object.Box)
		}
	}
	return c.judgeAnswer(example)
}

func (c *cocoTruth) judgeRegion(example Example) error {
	region := *example.Messages[1].Content[0].Box
	share := region.In(c.whole)
	offGrid := func(value, side float64) bool { return math.Abs(value-math.Round(value*10)/10)*side > 0.51 }
	if offGrid(share.X0, c.whole.X1) || offGrid(share.X1, c.whole.X1) || offGrid(share.Y0, c.whole.Y1) || offGrid(share.Y1, c.whole.Y1) ||
		math.Abs(share.Width()-share.Height()) > 0.02 || share.Width() < 0.39 || !c.whole.Contains(region) {
		return fmt.Errorf("%v is not a window", share)
	}
	if box := example.Objects[0].Box; (box == nil && share.Width() > 0.41) || (box != nil && !region.Contains(*box)) {
		return fmt.Errorf("%v is the wrong window", share)
	}
	return nil
}

func (c *cocoTruth) judgeBoxes(example Example) error {
	crop := *example.Messages[0].Content[0].Box
	var want []Box
	for _, o := range c.objects[example.Objects[0].Name] {
		if cut := o.box().Intersect(crop); cut.Area() > 0 {
			if want = append(want, cut); isCrowd(o) {
				return errors.New("the crop shows a crowd")
			}
		}
	}
	got, understood := protocol.ParseBoxes(example.Messages[1].Text(), crop, crop)
	inOrder := slices.IsSortedFunc(got, func(a, b Box) int { return int(math.Floor(a.X0 - b.X0)) })
	if !understood || !inOrder || len(got) != len(want) || len(got) > 6 || !c.whole.Contains(crop) {
		return fmt.Errorf("want the boxes %v", want)
	}
	for _, box := range want {
		if !slices.ContainsFunc(got, func(other Box) bool { return other.Grow(0.5, 0.5).Contains(box) && box.Grow(0.5, 0.5).Contains(other) }) {
			return fmt.Errorf("the box %v is missing", box)
		}
	}
	return nil
}

func (c *cocoTruth) judgeSegment(example Example) error {
	object := example.Objects[0]
	want := protocol.MaskReply
	if c.kind(object.Name) == Absent {
		want = inPairs.Replace(protocol.NotThere(object.Name))
	}
	if len(example.Objects) != 1 || example.Messages[1].Text() != want || c.kind(object.Name) == Tiny || !c.covers(object.Mask, c.objects[object.Name]) {
		return errors.New("the reply or the mask is wrong")
	}
	return nil
}

func (c *cocoTruth) judgeOutlined(example Example) error {
	object, parts := example.Objects[0], example.Messages[0].Content
	crop, given := *parts[0].Box, *parts[2].Box
	if !crop.Contains(*object.Box) || !crop.Contains(given) || given.IoU(*object.Box) == 0 {
		return fmt.Errorf("the crop %v and the box %v miss the object", crop, given)
	}
	crowds := slices.DeleteFunc(slices.Clone(c.objects[object.Name]), func(o cocoObject) bool { return !isCrowd(o) })
	if len(example.Objects) != 1 || example.Messages[1].Text() != protocol.MaskReply || !c.covers(object.Mask, c.at(object)) || !c.covers(object.Ignore, crowds) {
		return errors.New("the reply or a mask is wrong")
	}
	return nil
}
