package train

import (
	"context"
	"fmt"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// Validation is an adapter's result on the val split.
type Validation struct {
	Step   int           `json:"step"`
	Rows   int           `json:"rows"`
	Loss   float64       `json:"loss"` // per supervised token
	Switch *SwitchScores `json:"switch,omitempty"`
}

// SwitchScores measure when a switch adapter refuses. A row counts as refused when the first
// greedy token of the reply is the one that opens a refusal.
type SwitchScores struct {
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	Accuracy  float64 `json:"accuracy"`
}

func (v Validation) String() string {
	text := fmt.Sprintf("validation on %d rows: loss %.4f", v.Rows, v.Loss)
	if s := v.Switch; s != nil {
		text += fmt.Sprintf(", switch precision %.3f, recall %.3f, F1 %.3f, accuracy %.3f", s.Precision, s.Recall, s.F1, s.Accuracy)
	}
	return text
}

// refusalTally counts rows by whether they should be refused, and whether they were.
type refusalTally struct{ rows, wanted, refused, both int }

func (r *refusalTally) add(wanted, refused bool) {
	r.rows++
	if wanted {
		r.wanted++
	}
	if refused {
		r.refused++
	}
	if wanted && refused {
		r.both++
	}
}

func (r *refusalTally) scores() *SwitchScores {
	share := func(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }
	return &SwitchScores{
		Precision: share(r.both, r.refused),
		Recall:    share(r.both, r.wanted),
		F1:        share(2*r.both, r.refused+r.wanted),
		Accuracy:  share(r.rows-r.refused-r.wanted+2*r.both, r.rows),
	}
}

// refuses reports whether a sample's first answer is a refusal.
func (s *sample) refuses() bool {
	first := slices.IndexFunc(s.messages, func(m chat.Message) bool { return m.Role == chat.Assistant })
	_, isRefusal := protocol.ParseRefusal(s.messages[first].Text())
	return isRefusal
}

func (t *trainer) validate(ctx context.Context) (*Validation, error) {
	refusal, err := t.model.Prompts.Training([]chat.Message{chat.Ask(0, "?"), chat.Reply(protocol.RefusalOpening)}, nil)
	if err != nil {
		return nil, err
	}
	opening := refusal.IDs[refusal.Supervised[0].Start]

	rows := slices.Concat(byScene(t.corpus.val)...)
	bar := progress.New(t.log, "Validating", int64(len(rows)))
	defer bar.Close()
	var tally refusalTally
	loss, targets := 0.0, 0
	for p, err := range t.load(slices.Chunk(rows, 256)) {
		var predicted []int
		err = t.onDevice(ctx, err, func() {
			for logits, targets := range t.logits(t.adapter, t.forward(t.adapter, p), p.targets) {
				loss += logits.CrossEntropy(targets).Item()
				predicted = append(predicted, logits.ArgMax().Ints()...)
			}
		})
		if err != nil {
			return nil, err
		}
		for i, s := range p.samples {
			tally.add(s.refuses(), predicted[p.firstTargets[i]] == opening)
		}
		targets += len(p.targets)
		bar.Add(int64(len(p.samples)))
	}
	v := &Validation{Step: t.state.Step, Rows: len(rows), Loss: loss / float64(targets)}
	if t.Role == Switch {
		v.Switch = tally.scores()
	}
	return v, nil
}
