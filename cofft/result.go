package cofft

import (
	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
)

// The ways that reasoning ends, beside [infer.EndOfTurn] and, for a full context, [infer.Length].
const (
	Complete  infer.StopReason = "complete"  // a step held the marker
	StepLimit infer.StopReason = "max_steps" // the chain has its most steps
	Converged infer.StopReason = "converged" // a step repeated an earlier one
)

// Result is an answer, and how it was reached. Boxes are in source pixels.
type Result struct {
	// Result's tokens are the chain's, each with its log-probability under the view that it was drawn in.
	infer.Result

	Reasoning string `json:"reasoning"`
	Steps     []Step `json:"steps"`
	// Prompted is true if the chain stated no answer, so that one more call asked for it.
	Prompted bool `json:"prompted"`

	GeneratedTokens int     `json:"generated_tokens"` // in all samples
	FLOPs           float64 `json:"flops"`            // the paper's estimate: 6 × those tokens × the model's weights
	Seconds         float64 `json:"seconds"`

	// The maps here and in the steps are relative ones on this grid. They are nil if no attention was read.
	Grid        Grid `json:"-"`
	QuestionMap Map  `json:"-"`
}

// Step is one round of the loop.
type Step struct {
	View       chat.Box    `json:"view"` // that the samples were drawn in
	Candidates []Candidate `json:"candidates"`
	Chosen     int         `json:"chosen"`
	Text       string      `json:"text"` // the chosen sample's first step
	// Gate is nil on the last step, and without cropping.
	Gate *Gate `json:"gate"`
	// Focus is the next view: the whole image when there is no crop, and on the last step.
	Focus   chat.Box `json:"focus"`
	Seconds float64  `json:"seconds"`
}

// Candidate is one sample.
type Candidate struct {
	Text        string  `json:"text"`
	TokenIDs    []int   `json:"token_ids"`
	Temperature float64 `json:"temperature"`
	// EAtt and EProb are before their softmax over the samples, and Score is their mixture after it.
	EAtt  float64 `json:"e_att"`
	EProb float64 `json:"e_prob"`
	Score float64 `json:"score"`
	Map   Map     `json:"-"`
}

// Spent counts the tokens of the prompt, and of all the samples.
func (r Result) Spent() (prompt, generated int) { return len(r.PromptTokenIDs), r.GeneratedTokens }

// Crops counts the steps after which the view moved to a window, and those after which it could have.
func (r Result) Crops() (taken, weighed int) {
	for _, step := range r.Steps {
		if step.Gate != nil {
			weighed++
			if step.Gate.Open() {
				taken++
			}
		}
	}
	return taken, weighed
}
