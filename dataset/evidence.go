package dataset

import (
	"fmt"
	"slices"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// evidenceMix is the share of the evidence rows that each kind of question has.
var evidenceMix = []struct {
	kind  Kind
	share float64
}{{Tiny, 0.55}, {Absent, 0.35}, {Indirect, 0.05}, {Positive, 0.05}}

// planEvidence adds evidence rows until there are the given number. Kinds that can make up for those that run out.
func (p *planner) planEvidence(rows int) {
	add := func(kind Kind, count int) {
		p.proofs += deal(shuffled(p.rng, p.sheets), min(count, rows-p.proofs), func(s *sheet) bool { return p.prove(s, kind) })
	}
	wanted := rows - p.proofs
	for _, part := range evidenceMix {
		add(part.kind, portion(wanted, part.share))
	}
	for _, part := range evidenceMix {
		add(part.kind, rows)
	}
}

// prove gives a sheet one more evidence row of a kind, on what it has been asked least about.
// Questions that are on the sheet come first, but tiny objects are scarce and get new ones too.
func (p *planner) prove(s *sheet, kind Kind) bool {
	candidates := shuffled(p.rng, s.firstLook())
	if kind == Tiny {
		for _, class := range shuffled(p.rng, s.classes(Tiny)) {
			candidates = append(candidates, p.settledQuestions(s, class, false, s.proved)...)
		}
	}
	var best question
	fewest := -1
	for _, q := range candidates {
		if q.kind(&s.view) != kind || slices.Contains(s.proved, q) || len(q.objects(&s.view)) > mostBoxes {
			continue
		}
		// A rewording weighs more than any number of mentions.
		if repeats := rewordings(s.proved, q)*(len(s.proved)+1) + mentions(s.proved, q.about(&s.view)[0]); fewest < 0 || repeats < fewest {
			best, fewest = q, repeats
		}
	}
	if fewest >= 0 {
		s.proved = append(s.proved, best)
	}
	return fewest >= 0
}

// settledQuestions returns a new question about a present class on each topic that a closer look settles.
func (p *planner) settledQuestions(s *sheet, class string, described bool, asked []question) []question {
	var questions []question
	closer, others := s.magnified(), shuffled(p.rng, s.classes(Positive))
	for _, topic := range shuffled(p.rng, topics) {
		for _, other := range topic.partners(others) {
			q := question{topic: topic, subject: class, other: other, described: described}
			if q.answer(closer) == "" {
				continue
			}
			if q, ok := word(p.rng, q, func(q question) bool { return !slices.Contains(asked, q) }); ok {
				questions = append(questions, q)
				break
			}
		}
	}
	return questions
}

// findings returns the chain of evidence for a question.
func (b *builder) findings(p *photo, q question) []protocol.Finding {
	var findings []protocol.Finding
	for _, class := range q.about(&p.view) {
		s := p.magnified().find(class)
		if s == nil {
			findings = append(findings, protocol.Finding{Name: b.nouns[class].name, Absent: true})
			continue
		}
		findings = append(findings, b.closeUps(p, func(index int) bool {
			instance := p.Instances[index]
			return instance.Class == class && !instance.Crowd && slices.Contains(s.plain, instance.Box)
		})...)
	}
	return findings
}

// closeUps returns the chosen instances, from left to right.
func (b *builder) closeUps(p *photo, chosen func(index int) bool) (findings []protocol.Finding) {
	for index := range p.Instances {
		if chosen(index) {
			findings = append(findings, b.closeUp(p, index))
		}
	}
	slices.SortStableFunc(findings, func(a, b protocol.Finding) int { return compareLeftToRight(*a.Box, *b.Box) })
	return findings
}

// closeUp returns an instance as the seg adapter gives it, or as the proposal adapter does. Every
// row shows it alike, so it is encoded once.
func (b *builder) closeUp(p *photo, index int) protocol.Finding {
	instance, rng := p.Instances[index], b.randomFor(p, fmt.Sprint("close-up ", index))
	finding := protocol.Finding{Name: b.nouns[instance.Class].name}
	if rng.IntN(2) == 0 {
		if drawn := b.maskOf(p, index); drawn != nil && hasArea(*drawn) {
			finding.Box, finding.Mask = new(geom.Of(drawn.Bounds())), drawn
			return finding
		}
	}
	x, y := instance.Box.Center()
	crop, _ := grid{p.whole(), b.regionSize}.window(&instance.Box, x, y)
	finding.Box = new(propose(rng, instance.Box, crop))
	return finding
}
