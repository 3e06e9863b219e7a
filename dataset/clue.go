package dataset

import (
	"cmp"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
)

const nextTo = "next to"

// cooccurrence counts the images that hold each pair of classes. A class paired with itself
// counts the images that hold it.
type cooccurrence map[[2]string]int

func countCooccurrence(images []source.Image) cooccurrence {
	counts := cooccurrence{}
	var classes []string
	for _, image := range images {
		classes = classes[:0]
		for _, instance := range image.Instances {
			classes = append(classes, instance.Class)
		}
		slices.Sort(classes)
		classes = slices.Compact(classes)
		for _, a := range classes {
			for _, b := range classes {
				counts[[2]string{a, b}]++
			}
		}
	}
	return counts
}

// companion returns the plainly visible class that most often goes with the given one, and the
// strength of that tie, which is 0 when there is none. The measure is the cosine, so that a class
// that is everywhere does not always win.
func (c cooccurrence) companion(v *view, class string) (anchor string, strength float64) {
	for _, s := range v.sightings {
		together := float64(c[[2]string{class, s.class}])
		if len(s.plain) == 0 || together == 0 {
			continue
		}
		cosine := together / math.Sqrt(float64(c[[2]string{class, class}]*c[[2]string{s.class, s.class}]))
		if cosine > strength {
			anchor, strength = s.class, cosine
		}
	}
	return anchor, strength
}

// clue says where a missing class is, or would be, from a plainly visible anchor class.
// The anchor is empty when there is none.
func (c cooccurrence) clue(v *view, class string) (relation, anchor string) {
	s := v.find(class)
	if s == nil {
		anchor, _ = c.companion(v, class)
		return nextTo, anchor
	}
	target := slices.MaxFunc(s.boxes, func(a, b Box) int { return cmp.Compare(a.Area(), b.Area()) })
	var nearest Box
	for _, candidate := range v.sightings {
		for _, box := range candidate.plain {
			// Of several boxes that touch the target, the smallest says the most.
			order := cmp.Or(cmp.Compare(target.Gap(box), target.Gap(nearest)), cmp.Compare(box.Area(), nearest.Area()))
			if anchor == "" || order < 0 {
				anchor, nearest = candidate.class, box
			}
		}
	}
	return direction(target, nearest), anchor
}

// direction says where a target lies from an anchor, along the axis that parts them most.
func direction(target, anchor Box) string {
	shared := target.Intersect(anchor)
	switch gapX, gapY := -shared.Width(), -shared.Height(); {
	case gapX <= 0 && gapY <= 0:
		return nextTo
	case gapX >= gapY && target.X0 < anchor.X0:
		return horizontal.before
	case gapX >= gapY:
		return horizontal.after
	case target.Y0 < anchor.Y0:
		return vertical.before
	}
	return vertical.after
}
