package dataset

import (
	"cmp"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
)

// TinySide is the limit of a tiny box: both its sides are under this, in pixels as the encoder sees it.
const TinySide = 20

// Sizes, in pixels of the image as the encoder sees it. Objects between tiny and plain are never
// asked about, since neither an answer nor a refusal would be clearly right.
const (
	plainArea = 32 * 32 // a plain box covers this, and has neither side under TinySide
	rounding  = 1e-6    // keeps a side of exactly TinySide from measuring just under it
)

// A view is what an encoder can make out in an image.
type view struct {
	width, height float64
	exhaustive    map[string]bool
	sightings     []sighting // in order of first appearance
}

// A sighting is all the instances of one class in an image.
type sighting struct {
	class  string
	boxes  []Box // of every instance, with the crowds last
	crowds int
	plain  []Box // of the single instances that are plainly visible
	tiny   bool  // every instance is tiny
	area   bool  // it is stuff, and plainly visible
}

// singles returns the boxes of the instances that are not crowds.
func (s *sighting) singles() []Box { return s.boxes[:len(s.boxes)-s.crowds] }

// chief returns the instance that a clue is about: the largest, and a plain or single one if there is any.
func (s *sighting) chief() Box {
	boxes := s.boxes
	if len(s.plain) > 0 {
		boxes = s.plain
	} else if len(s.singles()) > 0 {
		boxes = s.singles()
	}
	return slices.MaxFunc(boxes, compareAreas)
}

// bounds returns the box around every instance.
func (s *sighting) bounds() Box {
	bounds := s.boxes[0]
	for _, box := range s.boxes {
		bounds = bounds.Union(box)
	}
	return bounds
}

func compareAreas(a, b Box) int { return cmp.Compare(a.Area(), b.Area()) }

// encoderScale returns how much the encoder enlarges a picture.
func encoderScale(picture Box, encoderSize int) float64 {
	if encoderSize == 0 {
		return 1
	}
	return float64(encoderSize) / max(picture.Width(), picture.Height())
}

// look measures an image's objects after scaling its long side to encoderSize, or unscaled for 0.
func look(image *source.Image, encoderSize int) view {
	v := view{width: float64(image.Width), height: float64(image.Height), exhaustive: image.Exhaustive}
	scale := encoderScale(v.whole(), encoderSize)
	for _, instance := range image.Instances {
		s := v.find(instance.Class)
		if s == nil {
			v.sightings = append(v.sightings, sighting{class: instance.Class, tiny: v.exhaustive[instance.Class]})
			s = &v.sightings[len(v.sightings)-1]
		}
		width, height := instance.Box.Width()*scale+rounding, instance.Box.Height()*scale+rounding
		s.boxes = slices.Insert(s.boxes, len(s.singles()), instance.Box)
		if instance.Crowd || instance.Stuff {
			s.crowds++
		}
		s.tiny = s.tiny && !instance.Stuff && max(width, height) < TinySide
		switch {
		case instance.Crowd || min(width, height) < TinySide || width*height < plainArea:
		case instance.Stuff:
			s.area = true
		default:
			s.plain = append(s.plain, instance.Box)
		}
	}
	return v
}

func (v *view) whole() Box { return Box{X1: v.width, Y1: v.height} }

// magnified returns the view after a closer look, in which tiny instances are plain.
func (v *view) magnified() *view {
	closer := *v
	closer.sightings = slices.Clone(v.sightings)
	for i, s := range v.sightings {
		if s.tiny {
			closer.sightings[i].tiny, closer.sightings[i].plain = false, s.singles()
		}
	}
	return &closer
}

// find returns the sighting of a class, or nil.
func (v *view) find(class string) *sighting {
	for i := range v.sightings {
		if v.sightings[i].class == class {
			return &v.sightings[i]
		}
	}
	return nil
}

// kind returns the kind of row that a question about the class would be, or "" if none is clear.
func (v *view) kind(class string) Kind {
	switch s := v.find(class); {
	case s == nil && v.exhaustive[class]:
		return Absent
	case s != nil && s.tiny:
		return Tiny
	case s != nil && len(s.plain) > 0:
		return Positive
	}
	return ""
}

// classes returns the classes in the image that are of the given kind.
func (v *view) classes(kind Kind) []string {
	var classes []string
	for _, s := range v.sightings {
		if v.kind(s.class) == kind {
			classes = append(classes, s.class)
		}
	}
	return classes
}

// hasTopics reports whether any class is plain or tiny.
func (v *view) hasTopics() bool {
	return slices.ContainsFunc(v.sightings, func(s sighting) bool { return s.tiny || len(s.plain) > 0 })
}

func (v *view) hasTiny() bool {
	return slices.ContainsFunc(v.sightings, func(s sighting) bool { return s.tiny })
}

// areas returns the classes of stuff that are plainly visible.
func (v *view) areas() (classes []string) {
	for _, s := range v.sightings {
		if s.area && len(s.plain) == 0 {
			classes = append(classes, s.class)
		}
	}
	return classes
}

// count returns the number of instances of a class, or 0 unless all are known and plainly visible.
func (v *view) count(class string) int {
	if s := v.find(class); s != nil && v.exhaustive[class] && len(s.plain) == len(s.boxes) {
		return len(s.plain)
	}
	return 0
}

// sole returns the box that "the dog" refers to, if there is exactly one.
func (v *view) sole(class string) (Box, bool) {
	if v.count(class) != 1 {
		return Box{}, false
	}
	return v.find(class).plain[0], true
}

// objects lists what a row about a class refers to.
func (v *view) objects(class string) []Object {
	s := v.find(class)
	if s == nil {
		return []Object{{Name: class}}
	}
	boxes := s.plain
	if s.tiny {
		boxes = s.boxes
	}
	objects := make([]Object, len(boxes))
	for i, box := range boxes {
		objects[i] = Object{Name: class, Box: &box}
	}
	return objects
}
