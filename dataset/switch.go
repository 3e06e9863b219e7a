package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	minRowsPerImage    = 4 // training encodes an image once for all its rows, so fewer would be slow
	switchRowsPerImage = 8
	usualRounds        = switchRowsPerImage/2 + 1 // of an answer and a refusal for each image, at most
)

// SwitchOptions are the settings of [BuildSwitch] and [BuildDirect].
type SwitchOptions struct {
	Options
	Models
	// Rows is the number of rows in both splits together. With 0, every image gets about eight.
	Rows int
	// EncoderSize is the length that an image's long side is scaled to before its objects are
	// measured. With 0, they are measured in source pixels.
	EncoderSize int
	// EvidenceShare is the share of rows that give the final answer from a chain of evidence.
	EvidenceShare float64
	// IndirectShare is the share of rows that name an object by its use. They count as refusals.
	IndirectShare float64
}

// BuildSwitch writes the data that teaches FAST's switch adapter when to answer, when to ask for a
// closer look, and how to answer after one. Evidence rows aside, half the rows are answers about
// plainly visible objects. The rest are refusals that name the missing objects, with clues to where
// they may be.
//
// It writes fewer rows than were asked for when the sources cannot supply them in that balance.
// The same options and input give the same bytes.
func BuildSwitch(ctx context.Context, options SwitchOptions) (*Dataset, error) {
	return options.build(ctx, "switch", (*builder).switchExamples, nil)
}

// BuildDirect writes the control for FAST: each question that [BuildSwitch] puts to an image with
// the same options, once and in the same split, answered outright.
func BuildDirect(ctx context.Context, options SwitchOptions) (*Dataset, error) {
	return options.build(ctx, "direct", (*builder).directExamples, (*builder).answerQuery)
}

func (o SwitchOptions) build(ctx context.Context, name string, examples func(*builder, *sheet) []Example, recast func(*builder, *photo, query) []Example) (*Dataset, error) {
	evidence, indirect := o.EvidenceShare, o.IndirectShare
	if !(evidence >= 0 && evidence < 1) {
		return nil, fmt.Errorf("the evidence share must be at least 0 and under 1, not %v", evidence)
	}
	if most := (1 - evidence) / 2; !(indirect >= 0 && indirect <= most+rounding) {
		return nil, fmt.Errorf("the indirect share must be between 0 and %.3g, the share of all refusals, not %v", most, indirect)
	}
	if o.Locator != nil {
		return nil, errors.New("only proposal data has a use for a locator")
	}
	return course{
		name:     name,
		sizes:    sizes{rows: o.Rows, rowsPerImage: minRowsPerImage, usualRows: switchRowsPerImage, encoderSize: o.EncoderSize},
		Models:   o.Models,
		describe: func(m *Manifest) { m.EvidenceShare, m.IndirectShare = evidence, indirect },
		lacking:  lacksObjects,
		usable:   func(_ *source.Image, v *view) bool { return v.hasTopics() },
		plan:     func(b *builder) int { return b.planSwitch(examples) },
		takes:    []source.QueryKind{source.Asks},
		teach:    (*builder).switchQuery, rowsPerQuery: 1.5, recast: recast, twins: true,
	}.run(ctx, o.Options)
}

// planSwitch chooses the photos' questions. Each split is balanced on its own.
func (b *builder) planSwitch(examples func(*builder, *sheet) []Example) int {
	planners := map[Split]*planner{Train: newPlanner(b, b.photos[Train]), Val: newPlanner(b, b.photos[Val])}
	lastRound := math.MaxInt
	if b.rows == 0 {
		lastRound = usualRounds
	}
	rows := b.planSplits(func(split Split, rows int) int {
		return planners[split].plan(rows, b.manifest.EvidenceShare, b.manifest.IndirectShare, lastRound)
	})
	train, val := planners[Train], planners[Val]
	if train.refusals+val.refusals == 0 || train.answers+val.answers == 0 {
		b.logf("The rows are all answers or all refusals. Both need a class that is plain in some images and missing in others.")
	}
	for _, s := range slices.Concat(train.sheets, val.sheets) {
		b.assign(s.photo, len(s.firstLook())+len(s.proved) > 0, func() []Example { return examples(b, s) })
		for _, q := range s.proved {
			if b.recast == nil {
				b.findings(s.photo, q) // finds any bad outline before a row is written
			}
		}
	}
	return rows
}

func (b *builder) switchExamples(s *sheet) (examples []Example) {
	for _, q := range s.firstLook() {
		examples = append(examples, b.firstLookExample(s.photo, q))
	}
	for _, q := range s.proved {
		request := protocol.AskWithEvidence(b.questionText(q), s.whole(), b.findings(s.photo, q))
		examples = append(examples, Example{Kind: Evidence, Messages: []chat.Message{request, b.finalAnswer(s.photo, q)}, Objects: q.objects(&s.view)})
	}
	return examples
}

func (b *builder) directExamples(s *sheet) (examples []Example) {
	questions := slices.Concat(s.firstLook(), s.proved)
	for i, q := range questions {
		if !slices.Contains(questions[:i], q) {
			messages := []chat.Message{chat.Ask(1, b.questionText(q)), b.finalAnswer(s.photo, q)}
			examples = append(examples, Example{Kind: q.kind(&s.view), Messages: messages, Objects: q.objects(&s.view)})
		}
	}
	return examples
}

// firstLookExample returns a row that is answered or refused from the image alone.
func (b *builder) firstLookExample(p *photo, q question) Example {
	example := Example{Kind: q.kind(&p.view), Objects: q.objects(&p.view)}
	reply := b.finalAnswer(p, q)
	if example.Kind.Refuses() {
		reply = b.refusal(p, q.about(&p.view), "")
	}
	example.Messages = []chat.Message{chat.Ask(1, b.questionText(q)), reply}
	return example
}

// refusal names the missing classes, each with a clue. A written one stands in for the first's.
func (b *builder) refusal(p *photo, missing []string, written string) chat.Message {
	refusal := protocol.Refusal{Missing: b.names(missing)}
	for _, class := range missing {
		if text := cmp.Or(written, b.clueText(class, b.clue(p, class))); text != "" {
			refusal.Clues = append(refusal.Clues, text)
		}
		written = ""
	}
	return chat.Reply(refusal.String())
}

func (b *builder) questionText(q question) string {
	subject := b.nouns[q.subject]
	if q.described {
		subject = describe(q.subject)
	}
	return sentence(q.topic.wordings[q.wording], subject, b.nouns[q.other])
}

// finalAnswer returns the answer after a closer look, which makes tiny objects visible.
func (b *builder) finalAnswer(p *photo, q question) chat.Message {
	if q.kind(&p.view) != Absent {
		return chat.Reply(sentence(q.answer(p.magnified()), b.nouns[q.subject], b.nouns[q.other]))
	}
	answer := b.notThere(q.about(&p.view)...)
	if q.topic.yesOrNo {
		return chat.Reply("No. " + answer)
	}
	return chat.Reply(answer)
}
