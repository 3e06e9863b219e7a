package compare

import (
	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/infer/fast"
)

// Cost is the mean over the questions that were answered.
type Cost struct {
	Seconds         float64 `json:"seconds"`
	PromptTokens    float64 `json:"prompt_tokens"`
	GeneratedTokens float64 `json:"generated_tokens"`
	FLOPs           float64 `json:"flops"`
}

func costOf(predictions []eval.Prediction) Cost {
	var sum Cost
	answered := 0.0
	for _, p := range predictions {
		if p.ID != "" && p.Error == "" {
			answered++
			sum.Seconds += p.Seconds
			sum.PromptTokens += float64(p.PromptTokens)
			sum.GeneratedTokens += float64(p.GeneratedTokens)
			sum.FLOPs += p.FLOPs
		}
	}
	answered = max(answered, 1)
	return Cost{sum.Seconds / answered, sum.PromptTokens / answered, sum.GeneratedTokens / answered, sum.FLOPs / answered}
}

// Subset is the questions that one of FAST's systems answered, as in the paper's Tables 6 and 7.
type Subset struct {
	System    fast.System `json:"system"`
	Questions int         `json:"questions"`
	Share     float64     `json:"share"` // of all questions
	Cost      Cost        `json:"cost"`
	// Score is the run's on these questions, and FirstScore that of the column's first run. Both are nil if there are none.
	Score      *float64 `json:"score"`
	FirstScore *float64 `json:"first_score"`
}

func (c *Column) subset(e *Entry, system fast.System) Subset {
	var predictions []eval.Prediction
	var own, first []eval.Verdict
	for i, p := range e.run.predictions {
		if fast.System(p.System) == system {
			predictions, own, first = append(predictions, p), append(own, e.run.Result.Verdicts[i]), append(first, c.Entries[0].run.Result.Verdicts[i])
		}
	}
	s := Subset{System: system, Questions: len(own), Share: float64(len(own)) / float64(c.Questions), Cost: costOf(predictions)}
	if len(own) > 0 {
		s.Score, s.FirstScore = new(c.benchmark.Headline(own)), new(c.benchmark.Headline(first))
	}
	return s
}
