package dataset

import (
	"cmp"
	"slices"
)

// A planner chooses the questions of one split.
//
// Questions come in twins: the same words go to an image that answers them and to another that
// refuses them, so the text says nothing about the label. Tiny objects are scarce and get their
// twins first. Then, round by round, each image answers a question and refuses one that another
// image answered. A row goes without a twin only when no image fits.
type planner struct {
	*builder
	sheets []*sheet

	round             int
	answers, refusals int
	proofs            int                   // evidence rows
	classUses         map[string]int        // answered questions, by subject
	topicUses         map[*topic]int        // and by topic
	waiting           map[string][]question // answered but not yet refused, by the class that is to be missing
}

func newPlanner(b *builder, photos []*photo) *planner {
	p := &planner{builder: b, classUses: map[string]int{}, topicUses: map[*topic]int{}, waiting: map[string][]question{}}
	for _, photo := range photos {
		p.sheets = append(p.sheets, &sheet{photo: photo})
	}
	return p
}

// firstLooks counts the rows that are not evidence rows.
func (p *planner) firstLooks() int { return p.answers + p.refusals }

// plan adds rows until there are the given number, if it can, and returns how many there are.
func (p *planner) plan(rows int, evidenceShare, indirectShare float64, lastRound int) int {
	firstLooks := rows - min(portion(rows, evidenceShare), max(rows-2, 0))
	if p.round == 0 && p.firstLooks() == 0 {
		indirect := min(portion(rows, indirectShare), firstLooks/2)
		p.planTiny(firstLooks, firstLooks/2-indirect)
		p.planIndirect(indirect)
	}
	p.fill(firstLooks, lastRound)
	proofs := rows - p.firstLooks()
	if p.firstLooks() < firstLooks {
		proofs = min(proofs, portion(p.firstLooks(), evidenceShare/(1-evidenceShare)))
	}
	p.planEvidence(proofs)
	p.fill(rows-p.proofs, lastRound)
	return p.firstLooks() + p.proofs
}

// fill plans until there are the given number of first looks, the last round is over, or one side runs out.
func (p *planner) fill(rows, lastRound int) {
	for p.firstLooks() < rows && p.round < lastRound {
		p.round++
		before := p.firstLooks()
		if p.answers <= p.refusals {
			p.answerRound(min((rows+1)/2, rows-p.refusals))
		}
		p.refuseRound(min(p.answers, rows-p.answers))
		// In early rounds an image may only be waiting for others to catch up with its tiny rows.
		if p.firstLooks() == before && p.round > tinySideLimit {
			return
		}
	}
}

func (p *planner) addAnswer(s *sheet, q question) {
	s.answered = append(s.answered, q)
	p.classUses[q.subject]++
	p.topicUses[q.topic]++
	p.answers++
}

func (p *planner) addRefusal(s *sheet, q question) {
	s.refused = append(s.refused, q)
	p.refusals++
}

// answerRound has each image answer one more question, about the class it has said least about.
func (p *planner) answerRound(limit int) {
	for _, s := range shuffled(p.rng, p.sheets) {
		if p.answers >= limit {
			return
		}
		if len(s.answered) >= p.round {
			continue
		}
		classes := s.classes(Positive)
		slices.SortStableFunc(classes, func(a, b string) int {
			return cmp.Or(mentions(s.answered, a)-mentions(s.answered, b), p.classUses[a]-p.classUses[b])
		})
		for _, class := range classes {
			if q, ok := p.compose(s, class, func(question) bool { return true }); ok {
				p.addAnswer(s, q)
				missing := pick(p.rng, q.classes())
				p.waiting[missing] = append(p.waiting[missing], q)
				break
			}
		}
	}
}

// compose returns a new question about a class that s answers and that suits the caller.
// It prefers the topics asked least so far, and rewords a question only when nothing else is left.
func (p *planner) compose(s *sheet, class string, suits func(question) bool) (question, bool) {
	var best question
	fewest := -1
	others := shuffled(p.rng, s.classes(Positive))
	rarestFirst := slices.Clone(topics)
	slices.SortStableFunc(rarestFirst, func(a, b *topic) int { return p.topicUses[a] - p.topicUses[b] })
	for _, topic := range rarestFirst {
		for _, other := range topic.partners(others) {
			q := question{topic: topic, subject: class, other: other}
			repeats := rewordings(s.answered, q)
			if (fewest >= 0 && repeats >= fewest) || q.answer(&s.view) == "" {
				continue
			}
			if q, ok := word(p.rng, q, func(q question) bool { return !slices.Contains(s.answered, q) && suits(q) }); ok {
				best, fewest = q, repeats
			}
		}
	}
	return best, fewest >= 0
}

// refuseRound hands the waiting questions to images that lack their objects, one or two each.
// Other absent classes make up for the questions that no image takes.
func (p *planner) refuseRound(limit int) {
	passes := []struct {
		most   int
		refuse func(*sheet) bool
	}{{p.round, p.refuseWaiting}, {p.round + 1, p.refuseWaiting}, {p.round + 1, p.refuseAny}}
	for _, pass := range passes {
		sheets := shuffled(p.rng, p.sheets)
		slices.SortStableFunc(sheets, func(a, b *sheet) int { return a.load() - b.load() })
		for _, s := range sheets {
			if p.refusals < limit && len(s.refused) < pass.most {
				pass.refuse(s)
			}
		}
	}
}

// refuseWaiting takes a waiting question about an absent class: a random one, the most popular
// one, or the one that best goes with what the image shows.
func (p *planner) refuseWaiting(s *sheet) bool {
	appeal := pick(p.rng, []func(string) float64{
		func(string) float64 { return p.rng.Float64() },
		func(class string) float64 { return float64(len(p.waiting[class])) },
		func(class string) float64 { _, strength := p.habits.companion(&s.view, class); return strength },
	})
	var best string
	var bestAppeal float64
	var bestMentions int
	for _, class := range p.classes {
		queue := p.waiting[class]
		if len(queue) == 0 || s.kind(class) != Absent || !s.canRefuse(queue[len(queue)-1]) {
			continue
		}
		score, mentioned := appeal(class), mentions(s.refused, class)
		if best == "" || cmp.Or(bestMentions-mentioned, cmp.Compare(score, bestAppeal)) > 0 {
			best, bestAppeal, bestMentions = class, score, mentioned
		}
	}
	if best == "" {
		return false
	}
	queue := p.waiting[best]
	p.addRefusal(s, queue[len(queue)-1])
	p.waiting[best] = queue[:len(queue)-1]
	return true
}

// refuseAny refuses a question about any missing class, with no twin.
func (p *planner) refuseAny(s *sheet) bool {
	return slices.ContainsFunc(shuffled(p.rng, p.classes), func(class string) bool { return s.exhaustive[class] && p.refuseAlone(s, class) })
}

// refuseAlone refuses a question about one class, with no twin.
func (p *planner) refuseAlone(s *sheet, class string) bool {
	for _, topic := range shuffled(p.rng, topics) {
		if topic.pair {
			continue
		}
		if q, ok := word(p.rng, question{topic: topic, subject: class}, s.canRefuse); ok {
			p.addRefusal(s, q)
			return true
		}
	}
	return false
}
