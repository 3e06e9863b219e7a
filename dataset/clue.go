package dataset

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/internal/protocol"
)

// A relation says where an object lies from its anchor.
type relation int

const (
	nextTo relation = iota
	leftOf
	rightOf
	above
	below
	relationCount
)

func (r relation) String() string {
	return [...]string{"next to", horizontal.before, horizontal.after, vertical.before, vertical.after}[r]
}

// A clue places an object by a plainly visible anchor. The anchor is empty when there is none.
type clue struct {
	relation  relation
	anchor    string
	anchorBox Box
}

// spot returns the point that the clue points at.
func (c clue) spot() (x, y float64) {
	x, y = c.anchorBox.Center()
	switch c.relation {
	case leftOf:
		x = c.anchorBox.X0
	case rightOf:
		x = c.anchorBox.X1
	case above:
		y = c.anchorBox.Y0
	case below:
		y = c.anchorBox.Y1
	}
	return x, y
}

// clue says where a class is in a photo, or where it would be.
func (b *builder) clue(p *photo, class string) clue {
	if s := p.find(class); s != nil {
		return p.clueTo(s)
	}
	return b.habits.imagine(&p.view, class, b.randomFor(p, "clue "+class))
}

// clueText returns the sentence of a clue about a class, or "".
func (b *builder) clueText(class string, c clue) string {
	if c.anchor == "" || b.nouns[class].name == "" {
		return ""
	}
	return protocol.Clue(b.nouns[class].name, b.nouns[class].isPlural, c.relation.String(), b.nouns[c.anchor].name)
}

// clueTo places a sighting's chief instance by the nearest plain instance of another class.
func (v *view) clueTo(s *sighting) clue {
	target := s.chief()
	var nearest clue
	for _, candidate := range v.sightings {
		if candidate.class == s.class {
			continue
		}
		for _, box := range candidate.plain {
			// Of several boxes that touch the target, the smallest says the most.
			order := cmp.Or(cmp.Compare(target.Gap(box), target.Gap(nearest.anchorBox)), compareAreas(box, nearest.anchorBox))
			if nearest.anchor == "" || order < 0 {
				nearest = clue{relation: direction(target, box), anchor: candidate.class, anchorBox: box}
			}
		}
	}
	return nearest
}

// direction says where a target lies from an anchor, along the axis that parts them most.
func direction(target, anchor Box) relation {
	shared := target.Intersect(anchor)
	switch gapX, gapY := -shared.Width(), -shared.Height(); {
	case gapX <= 0 && gapY <= 0:
		return nextTo
	case gapX >= gapY && target.X0 < anchor.X0:
		return leftOf
	case gapX >= gapY:
		return rightOf
	case target.Y0 < anchor.Y0:
		return above
	}
	return below
}

// habits records how each class goes with each anchor class in the sources.
type habits map[[2]string]tie

// A tie counts images. A class's tie with itself counts the images that hold it.
type tie struct {
	together  float64
	offered   float64                // the class was tiny and the anchor plain
	tiny, all [relationCount]float64 // the anchor was in the class's clue, by relation
}

func (h habits) observe(v *view) {
	for i := range v.sightings {
		s := &v.sightings[i]
		c := v.clueTo(s)
		for _, other := range v.sightings {
			t := h[[2]string{s.class, other.class}]
			t.together++
			if s.tiny && len(other.plain) > 0 {
				t.offered++
			}
			if other.class == c.anchor {
				t.all[c.relation]++
				if s.tiny {
					t.tiny[c.relation]++
				}
			}
			h[[2]string{s.class, other.class}] = t
		}
	}
}

// add takes in what was observed elsewhere. The counts are whole, so the order does not matter.
func (h habits) add(other habits) {
	for pair, more := range other {
		t := h[pair]
		t.together, t.offered = t.together+more.together, t.offered+more.offered
		for r := range relationCount {
			t.tiny[r], t.all[r] = t.tiny[r]+more.tiny[r], t.all[r]+more.all[r]
		}
		h[pair] = t
	}
}

func (h habits) classes() []string {
	var classes []string
	for pair := range h {
		if pair[0] == pair[1] {
			classes = append(classes, pair[0])
		}
	}
	slices.Sort(classes)
	return classes
}

// companion returns the plainly visible class that most often goes with the given one, and the
// strength of that tie. The measure is the cosine, so that a class that is everywhere does not always win.
func (h habits) companion(v *view, class string) (anchor string, strength float64) {
	own := h[[2]string{class, class}].together
	for _, s := range v.sightings {
		if len(s.plain) == 0 {
			continue
		}
		cosine := h[[2]string{class, s.class}].together / math.Sqrt(own*h[[2]string{s.class, s.class}].together)
		if anchor == "" || cosine > strength {
			anchor, strength = s.class, cosine
		}
	}
	return anchor, strength
}

// imagine returns a clue to an absent class. The anchor and the relation are drawn as often as its
// tiny instances have them: if they were always the commonest, any other would mean that it is there.
func (h habits) imagine(v *view, class string, rng *rand.Rand) clue {
	anchors := v.classes(Positive)
	if len(anchors) == 0 {
		return clue{}
	}
	rates := make([]float64, len(anchors))
	for i, anchor := range anchors {
		t := h[[2]string{class, anchor}]
		for _, count := range t.tiny {
			rates[i] += count / max(t.offered, 1)
		}
	}
	anchor, _ := h.companion(v, class)
	if chosen := pickWeighted(rng, rates); chosen >= 0 {
		anchor = anchors[chosen]
	}
	t := h[[2]string{class, anchor}]
	chosen := pickWeighted(rng, t.tiny[:])
	if chosen < 0 {
		chosen = max(pickWeighted(rng, t.all[:]), int(nextTo))
	}
	return clue{relation: relation(chosen), anchor: anchor, anchorBox: v.find(anchor).chief()}
}
