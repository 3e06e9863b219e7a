package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// Unsound is the reason for a reply of the writer's that does not agree with the annotations.
const Unsound source.Reason = "writer's reply was invalid"

const (
	writtenPerImage = 4 // rows, about
	writerAttempts  = 2
	writerTokens    = 400
	mostListed      = 24 // objects in a prompt
)

// fillWritten has the writer compose queries on annotated images. It gives up once it has tried an image for each row.
func (b *builder) fillWritten(ctx context.Context, entries []*entry) (int, error) {
	entries = slices.DeleteFunc(shuffled(b.rng, entries), func(e *entry) bool {
		v := look(e.Image, b.encoderSize)
		return !e.usable || len(v.classes(Positive)) == 0 || len(v.classes(Positive))+len(v.classes(Tiny)) < 2
	})
	made, err := b.fillFromQueries(ctx, "Writing questions", entries[:min(len(entries), b.rows)], writtenPerImage, func(photos []*photo) error {
		failures := make([][]error, len(photos))
		err := b.eachPhoto(ctx, photos, func(ctx context.Context, i int, p *photo) (err error) {
			s := b.newScript(p)
			p.queries, err = s.write(ctx)
			failures[i] = s.failures
			return err
		})
		for i, p := range photos {
			b.manifest.Records.Read += len(p.queries) + len(failures[i])
			if len(failures[i]) > 0 && b.manifest.Rejected[Unsound] == 0 {
				b.logf("The writer's first invalid reply was on %s: %v", p.path, failures[i][0])
			}
			b.leaveOut(Unsound, len(failures[i]))
		}
		return err
	})
	if err == nil && made < b.rows {
		b.logf("The writer supplies only %d of the %d rows that its share asks for.", made, b.rows)
	}
	return made, err
}

// A script is the writer's work on one photo.
type script struct {
	*builder
	p        *photo
	listed   []int // the instances that the prompt numbers, from 1
	failures []error
}

func (b *builder) newScript(p *photo) *script {
	s := &script{builder: b, p: p}
	for i, instance := range p.Instances {
		if !instance.Crowd && !instance.Stuff && len(s.listed) < mostListed {
			s.listed = append(s.listed, i)
		}
	}
	return s
}

// write returns a question on several objects, and then one that describes an object and one that needs a clue.
func (s *script) write(ctx context.Context) (queries []query, err error) {
	var asked questionReply
	if ok, err := s.ask(ctx, questionTask, &asked); err != nil {
		return nil, err
	} else if ok {
		queries = append(queries, query{Query: source.Query{Text: asked.Question, Answer: asked.Answer, Targets: asked.targets}})
	}
	more, err := s.writeAbout(ctx)
	queries = append(queries, more...)
	for i := range queries {
		queries[i].Origin, queries[i].model = s.p.Origin, s.Writer.Name
	}
	return queries, err
}

// writeAbout chooses an object that is alone in its class, a tiny one if it can, and has it described and placed.
func (s *script) writeAbout(ctx context.Context) (queries []query, err error) {
	rng, closer := s.randomFor(s.p, "writer"), s.p.magnified()
	classes := slices.Concat(shuffled(rng, s.p.classes(Tiny)), shuffled(rng, s.p.classes(Positive)))
	at := slices.IndexFunc(classes, func(class string) bool {
		return closer.count(class) == 1 && slices.Contains(s.listed, slices.IndexFunc(s.p.Instances, isOf(class)))
	})
	if at < 0 {
		return nil, nil
	}
	class := classes[at]
	target, x := slices.IndexFunc(s.p.Instances, isOf(class)), s.nouns[class]
	number := slices.Index(s.listed, target) + 1

	placed, clue := clueReply{target: target}, ""
	if ok, err := s.ask(ctx, fmt.Sprintf(clueTask, number, x.name), &placed); err != nil {
		return nil, err
	} else if ok {
		clue = protocol.ClueAt(x.name, x.isPlural, placed.Place)
	}
	settled := slices.DeleteFunc(shuffled(rng, topics), func(t *topic) bool { return t.pair || t.answer(closer, class, "") == "" })
	askAbout := func(t *topic, subject noun) query {
		text, answer := sentence(pick(rng, t.wordings), subject, noun{}), sentence(t.answer(closer, class, ""), x, noun{})
		return query{Query: source.Query{Text: text, Answer: answer, Targets: []int{target}}, clue: clue}
	}
	if clue != "" && s.p.kind(class) == Tiny {
		queries = append(queries, askAbout(settled[0], x))
	}

	described := descriptionReply{class: class}
	if ok, err := s.ask(ctx, fmt.Sprintf(descriptionTask, number, x.name), &described); !ok {
		return queries, err
	}
	q := query{Query: source.Query{Text: "What is the " + described.Description + "?", Answer: "It is " + x.indefinite() + ".", Targets: []int{target}}, clue: clue}
	if at := slices.IndexFunc(settled, func(t *topic) bool { return t.ofPlace }); at >= 0 {
		q = askAbout(settled[at], noun{name: described.Description})
	}
	q.described = true
	return append(queries, q), nil
}

// ask sets the writer a task, and lets it mend a reply that fails its check. It reports whether one passed.
func (s *script) ask(ctx context.Context, task string, into reply) (bool, error) {
	request := infer.Request{Messages: []chat.Message{chat.Ask(0, s.scene()+"\n"+task)}, MaxTokens: writerTokens, Seed: s.Seed}
	var fault error
	for range writerAttempts {
		result, err := s.Writer.Runner.Generate(ctx, request)
		if isAboutOneRequest(err) {
			fault = err
			break
		} else if err != nil {
			return false, err
		}
		if fault = s.parse(result.Answer, into); fault == nil {
			return true, nil
		}
		if strings.TrimSpace(result.Answer) == "" {
			fault = errors.New("the reply is empty")
			break
		}
		request.Messages = append(request.Messages, chat.Reply(result.Answer), chat.Ask(0, fmt.Sprintf(mendTask, fault)))
	}
	s.failures = append(s.failures, fault)
	return false, nil
}
