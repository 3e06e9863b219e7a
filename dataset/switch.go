package dataset

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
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
	b, sheets, err := planSwitch(ctx, "switch", options)
	if err != nil {
		return nil, err
	}
	for _, p := range slices.Concat(b.photos[Train], b.photos[Val]) {
		for _, q := range sheets[p].proved {
			b.findings(p, q) // finds any bad outline before a row is written
		}
	}
	return b.write(ctx, func(p *photo) []Example {
		var examples []Example
		for _, q := range sheets[p].firstLook() {
			examples = append(examples, b.firstLookExample(p, q))
		}
		for _, q := range sheets[p].proved {
			request := protocol.AskWithEvidence(b.questionText(q), p.whole(), b.findings(p, q))
			examples = append(examples, Example{Kind: Evidence, Messages: []chat.Message{request, b.finalAnswer(p, q)}, Objects: q.objects(&p.view)})
		}
		return examples
	})
}

// BuildDirect writes the control for FAST: each question that [BuildSwitch] puts to an image with
// the same options, once and in the same split, answered outright.
func BuildDirect(ctx context.Context, options SwitchOptions) (*Dataset, error) {
	b, sheets, err := planSwitch(ctx, "direct", options)
	if err != nil {
		return nil, err
	}
	return b.write(ctx, func(p *photo) []Example {
		var examples []Example
		questions := slices.Concat(sheets[p].firstLook(), sheets[p].proved)
		for i, q := range questions {
			if !slices.Contains(questions[:i], q) {
				messages := []chat.Message{chat.Ask(1, b.questionText(q)), b.finalAnswer(p, q)}
				examples = append(examples, Example{Kind: q.kind(&p.view), Messages: messages, Objects: q.objects(&p.view)})
			}
		}
		return examples
	})
}

// planSwitch chooses the photos and their questions. Each split is balanced on its own.
func planSwitch(ctx context.Context, name string, options SwitchOptions) (*builder, map[*photo]*sheet, error) {
	evidence, indirect := options.EvidenceShare, options.IndirectShare
	if !(evidence >= 0 && evidence < 1) {
		return nil, nil, fmt.Errorf("the evidence share must be at least 0 and under 1, not %v", evidence)
	}
	if most := (1 - evidence) / 2; !(indirect >= 0 && indirect <= most+rounding) {
		return nil, nil, fmt.Errorf("the indirect share must be between 0 and %.3g, the share of all refusals, not %v", most, indirect)
	}
	b, images, err := startBuilder(ctx, name, options.Options, sizes{rows: options.Rows, rowsPerImage: minRowsPerImage, encoderSize: options.EncoderSize})
	if err != nil {
		return nil, nil, err
	}
	b.manifest.EvidenceShare, b.manifest.IndirectShare = evidence, indirect
	if err := b.choosePhotos(ctx, images, nil); err != nil {
		return nil, nil, err
	}

	sheets, planners := map[*photo]*sheet{}, map[Split]*planner{}
	for _, split := range splits {
		planners[split] = newPlanner(b, b.photos[split])
		for _, s := range planners[split].sheets {
			sheets[s.photo] = s
		}
	}
	lastRound := math.MaxInt
	if b.rows == 0 {
		lastRound = usualRounds
	}
	b.planSplits(switchRowsPerImage, func(split Split, rows int) int {
		return planners[split].plan(rows, evidence, indirect, lastRound)
	})
	if train, val := planners[Train], planners[Val]; train.refusals+val.refusals == 0 || train.answers+val.answers == 0 {
		b.logf("The rows are all answers or all refusals. Both need a class that is plain in some images and missing in others.")
	}
	return b, sheets, nil
}

// firstLookExample returns a row that is answered or refused from the image alone.
func (b *builder) firstLookExample(p *photo, q question) Example {
	example := Example{Kind: q.kind(&p.view), Objects: q.objects(&p.view)}
	reply := b.finalAnswer(p, q)
	if example.Kind.Refuses() {
		var refusal protocol.Refusal
		for _, class := range q.about(&p.view) {
			refusal.Missing = append(refusal.Missing, b.nouns[class].name)
			if text := b.clueText(class, b.clue(p, class)); text != "" {
				refusal.Clues = append(refusal.Clues, text)
			}
		}
		reply = chat.Reply(refusal.String())
	}
	example.Messages = []chat.Message{chat.Ask(1, b.questionText(q)), reply}
	return example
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
	var names []string
	for _, class := range q.about(&p.view) {
		names = append(names, b.nouns[class].name)
	}
	if q.topic.yesOrNo {
		return chat.Reply("No. " + protocol.NotThere(names...))
	}
	return chat.Reply(protocol.NotThere(names...))
}
