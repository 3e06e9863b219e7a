package dataset

const (
	tinyShare     = 0.4   // of the refusals that are not indirect, at most
	loneTinyShare = 0.025 // of all first looks, for tiny classes that no image shows plainly
	minLoneTiny   = 8     // so that a small source keeps them all
	tinyLaps      = 3     // questions about each tiny class of an image, at most
	tinySideLimit = 4     // rows on one side of an image, beyond which tiny rows add no more
	twinSearch    = 32    // images to try for a twin
)

// A rota lists the images that show each class plainly. They take turns as twins.
type rota[T any] map[string][]T

// find offers the next few images that show a class, until one is taken.
func (r rota[T]) find(class string, take func(T) bool) bool {
	for range min(len(r[class]), twinSearch) {
		next := r[class][0]
		r[class] = append(r[class][1:], next)
		if take(next) {
			return true
		}
	}
	return false
}

// planTiny asks about each tiny class of each image, a few times over. Each such row is matched by
// one where the class is absent, so that a refusal does not tell whether its object is there.
func (p *planner) planTiny(rows, mostRefusals int) {
	showing := rota[*sheet]{}
	for _, s := range p.sheets {
		for _, class := range s.classes(Positive) {
			showing[class] = append(showing[class], s)
		}
	}
	wanted := max(portion(mostRefusals, tinyShare), 1)
	lone := max(int(loneTinyShare*float64(rows)), minLoneTiny)
	for lap := range tinyLaps {
		for _, s := range p.sheets {
			for _, class := range s.classes(Tiny) {
				switch {
				case wanted == 0 || p.refusals >= mostRefusals || len(s.refused) >= tinySideLimit:
				case p.addTwins(s, class, showing, s.canRefuse):
					if wanted--; p.refusals < mostRefusals {
						p.matchAbsent(s, class, showing)
					}
				case lap == 0 && lone > 0 && p.refuseAlone(s, class):
					wanted--
					lone--
				}
			}
		}
	}
}

// addTwins finds a question about a class that suits the caller, for s to refuse and for an image
// that shows the class to answer.
func (p *planner) addTwins(s *sheet, class string, showing rota[*sheet], suits func(question) bool) bool {
	return showing.find(class, func(twin *sheet) bool {
		if len(twin.answered) >= tinySideLimit {
			return false
		}
		q, ok := p.compose(twin, class, suits)
		if ok {
			p.addAnswer(twin, q)
			p.addRefusal(s, q)
		}
		return ok
	})
}

// matchAbsent matches a sheet's last refusal, of a tiny class, with one on the same topic where the
// class is absent. It has the same clue if any image gives that.
func (p *planner) matchAbsent(tiny *sheet, class string, showing rota[*sheet]) {
	topic, c := tiny.refused[len(tiny.refused)-1].topic, p.clue(tiny.photo, class)
	refuse := func(s *sheet) bool {
		return len(s.refused) < tinySideLimit && p.addTwins(s, class, showing, func(q question) bool {
			return q.topic == topic && s.canRefuse(q) && len(q.about(&s.view)) == 1
		})
	}
	sameClue := func(s *sheet) bool {
		other := p.clue(s.photo, class)
		return other.anchor == c.anchor && other.relation == c.relation
	}
	if !showing.find(c.anchor, func(s *sheet) bool { return s.kind(class) == Absent && sameClue(s) && refuse(s) }) {
		showing.find(c.anchor, func(s *sheet) bool { return s.kind(class) == Absent && refuse(s) })
	}
}
