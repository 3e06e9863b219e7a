package dataset

import (
	"cmp"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// provedShares say how many queries of each kind get an evidence row. The others all do.
var provedShares = map[Kind]float64{Positive: 0.1, Absent: 0.35, Indirect: 0.5}

// A reading is a query as the encoder meets it.
type reading struct {
	*photo // narrowed to the query's targets
	kind   Kind
	about  []string // for a refusal, the classes that are missing
}

// read says what kind of row a query makes at first look, or "" if a target is neither tiny nor plain.
func (b *builder) read(p *photo, q query) reading {
	r := reading{kind: Positive, about: p.targetClasses(q)}
	r.photo, _ = b.narrowed(p, q)
	tiny := slices.DeleteFunc(slices.Clone(r.about), func(class string) bool { return r.view.kind(class) != Tiny })
	switch {
	case len(q.Missing) > 0:
		r.kind, r.about = Absent, q.Missing
	case q.described:
		r.kind = Indirect
	case len(tiny) > 0:
		r.kind, r.about = Tiny, tiny
	case slices.ContainsFunc(r.about, func(class string) bool { return r.count(class) == 0 }):
		r.kind = ""
	}
	return r
}

func (r reading) objects() (objects []Object) {
	for _, class := range r.about {
		s := r.find(class)
		if s == nil {
			objects = append(objects, Object{Name: class})
			continue
		}
		for _, box := range s.boxes {
			objects = append(objects, Object{Name: class, Box: &box})
		}
	}
	return objects
}

func (b *builder) names(classes []string) (names []string) {
	for _, class := range classes {
		names = append(names, cmp.Or(b.nouns[class].name, class))
	}
	return names
}

func (b *builder) answerOf(r reading, q query) string {
	if r.kind == Absent {
		return b.notThere(r.about...)
	}
	return q.Answer
}

// switchQuery returns a query's first look, if that is clear, and its answer from evidence.
func (b *builder) switchQuery(p *photo, q query) (examples []Example) {
	r := b.read(p, q)
	answer, objects := b.answerOf(r, q), r.objects()
	if len(objects) == 0 {
		return nil
	}
	first := Example{Kind: r.kind, Objects: objects, Messages: []chat.Message{chat.Ask(1, q.Text), chat.Reply(answer)}}
	if r.kind.Refuses() {
		first.Messages[1] = b.refusal(r.photo, r.about, q.clue)
	}
	if r.kind.Refuses() || (r.kind == Positive && answer != "") {
		examples = append(examples, first)
	}
	share, limited := provedShares[r.kind]
	if b.manifest.EvidenceShare == 0 || answer == "" || len(objects) > mostBoxes || (limited && b.randomOn(p, q).Float64() >= share) {
		return examples
	}
	var findings []protocol.Finding
	for i, class := range r.about {
		if r.kind == Absent {
			findings = append(findings, protocol.Finding{Name: b.names(r.about)[i], Absent: true})
		} else {
			findings = append(findings, b.closeUps(p, func(index int) bool { return p.Instances[index].Class == class && slices.Contains(q.Targets, index) })...)
		}
	}
	request := protocol.AskWithEvidence(q.Text, p.whole(), findings)
	return append(examples, Example{Kind: Evidence, Objects: objects, Messages: []chat.Message{request, chat.Reply(answer)}})
}

// answerQuery returns a query with its final answer.
func (b *builder) answerQuery(p *photo, q query) []Example {
	r := b.read(p, q)
	answer := b.answerOf(r, q)
	if answer == "" {
		return nil
	}
	return []Example{{Kind: cmp.Or(r.kind, Positive), Objects: r.objects(), Messages: []chat.Message{chat.Ask(1, q.Text), chat.Reply(answer)}}}
}

// addTwinQueries puts each answered question to another photo of its split that is known to lack
// an object that it names, so that the wording does not give the label away.
func (b *builder) addTwinQueries(photos []*photo) {
	takers := rota[*photo]{}
	for _, p := range shuffled(b.rng, photos) {
		if len(p.exhaustive) > 0 {
			takers[string(p.split)] = append(takers[string(p.split)], p)
		}
	}
	if len(takers) == 0 {
		return
	}
	type asking struct {
		of   *photo
		text string
	}
	asked := map[asking]bool{}
	for _, p := range photos {
		for _, q := range p.queries {
			asked[asking{p, q.Text}] = true
		}
	}
	for _, p := range photos {
		for _, q := range p.queries {
			if q.twin || b.read(p, q).kind != Positive || b.lexicon.isLoose(q.Text, p.Image) {
				continue
			}
			named := slices.DeleteFunc(b.lexicon.classesIn(q.Text, p.Image), func(class string) bool { return !slices.Contains(p.targetClasses(q), class) })
			takers.find(string(p.split), func(other *photo) bool {
				twin := query{twin: true, model: q.model}
				for _, class := range named {
					if kind := other.kind(class); kind == Absent {
						twin.Missing = append(twin.Missing, class)
					} else if kind != Positive {
						return false
					}
				}
				if twin.Text = q.Text; len(twin.Missing) == 0 || asked[asking{other, q.Text}] {
					return false
				}
				other.queries, asked[asking{other, q.Text}] = append(other.queries, twin), true
				return true
			})
		}
	}
}
