package dataset

import (
	"cmp"
	"slices"

	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	mostBoxes    = 6       // in one reply, or in one chain of evidence
	sliverShare  = 1.0 / 3 // of an instance; a crop that shows less leaves it unclear
	smallestSide = 6       // an instance's long side, in pixels of the crop as the encoder sees it
	cropDraws    = 4       // to find a crop that leaves nothing unclear
)

// A target is a class to search for in a photo.
type target struct {
	*photo
	class        string
	clue         clue
	region, crop Box
}

// newTarget finds the region and the crop of a tiny or plain class.
func (b *builder) newTarget(p *photo, class string) target {
	s := p.find(class)
	t := target{photo: p, class: class, clue: p.clueTo(s)}
	x, y := s.chief().Center()
	if s.tiny && t.clue.anchor != "" {
		x, y = t.clue.spot()
	}
	g, rng := grid{p.whole(), b.regionSize}, b.randomFor(p, "crop "+class)
	var held Box
	t.region, held = g.region(s.chief(), s.singles(), x, y)
	for range cropDraws {
		if t.crop = g.jitter(rng, t.region, &held); b.boxesIn(t) != nil {
			break
		}
	}
	return t
}

// absentTarget finds the region and the crop where a clue says that an absent class would be.
func (b *builder) absentTarget(p *photo, class string, c clue) target {
	x, y := p.whole().Center()
	if c.anchor != "" {
		x, y = c.spot()
	}
	g := grid{p.whole(), b.regionSize}
	region, _ := g.window(nil, x, y)
	return target{photo: p, class: class, clue: c, region: region, crop: g.jitter(b.randomFor(p, "crop "+class), region, nil)}
}

// boxesIn returns the instances in a target's crop, cut to it and from left to right. It returns
// nil if any is unclear.
func (b *builder) boxesIn(t target) []Box {
	s := t.find(t.class)
	if s == nil || !t.exhaustive[t.class] {
		return nil
	}
	var boxes []Box
	for i, box := range s.boxes {
		switch cut := box.Intersect(t.crop); {
		case cut.Area() == 0:
		case i >= len(s.singles()) || cut.Area() < sliverShare*box.Area() || !b.showsIn(t.crop, cut) || len(boxes) == mostBoxes:
			return nil
		default:
			boxes = append(boxes, cut)
		}
	}
	slices.SortFunc(boxes, compareLeftToRight)
	return boxes
}

func compareLeftToRight(a, b Box) int {
	return cmp.Or(cmp.Compare(a.X0, b.X0), cmp.Compare(a.Y0, b.Y0), compareAreas(a, b))
}

// showsIn reports whether a box is large enough to see in a crop.
func (b *builder) showsIn(crop, box Box) bool {
	return max(box.Width(), box.Height())*encoderScale(crop, b.encoderSize) >= smallestSide
}

// tinyTargets returns every tiny class of the photos that is more than a crowd.
func (b *builder) tinyTargets(photos []*photo) []target {
	var targets []target
	for _, p := range photos {
		for _, class := range p.classes(Tiny) {
			if len(p.find(class).singles()) > 0 {
				targets = append(targets, b.newTarget(p, class))
			}
		}
	}
	return targets
}

// plainTargets returns up to count plain classes that suit the caller, one photo after another and
// first those with nothing tiny. Every builder takes a photo's classes in the same order.
func (b *builder) plainTargets(photos []*photo, count int, suits func(target) bool) []target {
	photos = slices.Clone(photos)
	slices.SortStableFunc(photos, func(a, b *photo) int { return min(len(a.classes(Tiny)), 1) - min(len(b.classes(Tiny)), 1) })
	var targets []target
	taken := map[*photo]int{}
	deal(photos, count, func(p *photo) bool {
		for _, class := range shuffled(b.randomFor(p, "plain"), p.classes(Positive))[taken[p]:] {
			taken[p]++
			if t := b.newTarget(p, class); suits(t) {
				targets = append(targets, t)
				return true
			}
		}
		return false
	})
	return targets
}

// Shares of the searches.
const (
	describedShare = 0.05 // the question names the object by its use
	cluelessShare  = 0.1
	namelessShare  = 0.04 // half of these have no clue either
)

// newQuestion returns a random question about a target that is not among those asked. The choice does
// not depend on whether the target is there.
func (b *builder) newQuestion(t target, asked []question) (question, bool) {
	others := slices.DeleteFunc(t.classes(Positive), func(class string) bool { return class == t.class })
	for _, topic := range shuffled(b.rng, topics) {
		q := question{topic: topic, subject: t.class, described: uses[t.class] != "" && b.rng.Float64() < describedShare}
		if topic.pair {
			if len(others) == 0 {
				continue
			}
			if q.other = pick(b.rng, others); !q.described && b.rng.IntN(2) == 0 {
				q.subject, q.other = q.other, q.subject
			}
		}
		if q, ok := word(b.rng, q, func(q question) bool { return !slices.Contains(asked, q) }); ok {
			return q, true
		}
	}
	return question{}, false
}

// search returns what the prompts say of a target. Some leave out the clue, and a few the name, if
// the question names nothing else.
func (b *builder) search(t target, q question) protocol.Search {
	search := protocol.Search{Question: b.questionText(q), Object: b.nouns[t.class].name, Clue: b.clueText(t.class, t.clue)}
	draw := b.rng.Float64()
	if draw < cluelessShare {
		search.Clue = ""
	}
	if draw > cluelessShare-namelessShare/2 && draw < cluelessShare+namelessShare/2 && !q.topic.pair && !q.described {
		search.Object = ""
	}
	return search
}
