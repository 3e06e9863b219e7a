package compare

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/eval/internal/shards"
	"github.com/fovea-vlm/fovea/infer/fast"
)

// passMark is the score from which an answer counts as right, where it can be partly so.
const passMark = 0.5

// Mistake is a wrong answer.
type Mistake struct {
	Place      int // of its question, from 0
	Verdict    eval.Verdict
	Prediction eval.Prediction // empty, if it is missing
	RightIn    []string        // the other runs that got it right

	// One of these is its evidence, if it has any.
	FAST  *fast.Result
	CoFFT *cofft.Result
}

// Mistakes returns a seeded sample of an entry's wrong answers, and how many there are.
// Those that another run got right come first.
func (c *Column) Mistakes(ctx context.Context, e *Entry, most int) (sample []Mistake, total int, err error) {
	var contested, others []Mistake
	for _, i := range rand.New(rand.NewPCG(c.seed, 0)).Perm(c.Questions) {
		m := Mistake{Place: i, Verdict: e.run.Result.Verdicts[i]}
		if m.Verdict.Score >= passMark {
			continue
		}
		total++
		for _, other := range c.Entries {
			if other.run.Result.Verdicts[i].Score >= passMark {
				m.RightIn = append(m.RightIn, other.Name)
			}
		}
		if m.RightIn != nil && len(contested) < most {
			contested = append(contested, m)
		} else if len(others) < most {
			others = append(others, m)
		}
	}
	sample = slices.Concat(contested, others)[:min(most, total)]
	return sample, total, e.run.recall(ctx, sample)
}

// recall reads the predictions of some mistakes again, this time with their evidence.
func (r *Run) recall(ctx context.Context, mistakes []Mistake) error {
	wanted := map[string]*Mistake{}
	for i, m := range mistakes {
		wanted[m.Verdict.ID] = &mistakes[i]
	}
	err := shards.Each(ctx, r.Dir, func(p eval.Prediction) {
		if m := wanted[p.ID]; m != nil {
			m.Prediction = p
		}
	})
	if err != nil {
		return err
	}
	for i, m := range mistakes {
		if err := mistakes[i].decodeEvidence(r.Record.Method); err != nil {
			return fmt.Errorf("%s: the evidence for question %s: %w", r.Dir, m.Verdict.ID, err)
		}
	}
	return nil
}

func (m *Mistake) decodeEvidence(method string) error {
	switch evidence := m.Prediction.Evidence; {
	case evidence == nil:
	case method == methodCoFFT:
		return json.Unmarshal(evidence, &m.CoFFT)
	case method == methodFAST:
		if err := json.Unmarshal(evidence, &m.FAST); err != nil || m.FAST == nil {
			return err
		}
		if m.CoFFT = m.FAST.CoFFT; m.CoFFT != nil {
			m.FAST = nil
		}
	}
	return nil
}

// Load reads the column's questions from where its first run found them. Images, unless empty, is where theirs are now.
func (c *Column) Load(ctx context.Context, images string) (*eval.Set, error) {
	first := c.Entries[0].run
	source := first.Record.Source
	source.Images = cmp.Or(images, source.Images)
	set, err := c.benchmark.Load(ctx, source)
	if err != nil {
		return nil, err
	}
	if !set.Labelled || !slices.EqualFunc(set.Questions, first.Result.Verdicts, func(q eval.Question, v eval.Verdict) bool { return q.ID == v.ID }) {
		set.Close()
		return nil, fmt.Errorf("the references no longer hold the questions that %s answered", first.Dir)
	}
	return set, nil
}
