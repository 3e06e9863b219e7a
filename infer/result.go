package infer

import "github.com/fovea-vlm/fovea/chat"

// StopReason says why an answer ended.
type StopReason string

// The ways an answer ends.
const (
	EndOfTurn StopReason = "end"    // the model finished
	Length    StopReason = "length" // the token limit or the model's context was reached
	Stopped   StopReason = "stop"   // one of the request's stop texts came
)

// Result is an answer.
type Result struct {
	Answer         string     `json:"answer"`
	StopReason     StopReason `json:"stop_reason"`
	PromptTokenIDs []int      `json:"prompt_token_ids"` // with images expanded
	TokenIDs       []int      `json:"token_ids"`        // with the stop token, if one was reached
	LogProbs       []float64  `json:"logprobs"`         // of each generated token, at temperature 1
	Timings        Timings    `json:"timings"`

	// Masks are on the first image, one for each [SEG] that a seg adapter wrote.
	Masks []chat.Mask `json:"masks,omitempty"`
	// Spelled has the tokens before the end of the turn, if the request asks for alternatives. CoFFT gives none.
	Spelled []Token `json:"-"`
	// Opening is what came of the request's.
	Opening OpeningOutcome `json:"-"`
	// Details is how the answer was reached: a fast.Result, a cofft.Result, or nil for one pass.
	Details any `json:"-"`
}

// Spent returns the tokens that were read and written, in all the calls that led to the answer.
func (r Result) Spent() (prompt, generated int) {
	if details, counts := r.Details.(interface{ Spent() (int, int) }); counts {
		return details.Spent()
	}
	return len(r.PromptTokenIDs), len(r.TokenIDs)
}

// Token is one that was chosen, or could have been.
type Token struct {
	Bytes     []byte // they may be part of a character
	LogProb   float64
	Likeliest []Token // at its place, the likeliest first
}

// OpeningOutcome says how likely an [Opening] was, and whether the answer starts with it.
type OpeningOutcome struct {
	Probability float64
	Greedy      bool // greedy decoding would have written it
	Taken       bool
}

// Timings are the seconds that each stage of an answer took.
type Timings struct {
	Prefill float64 `json:"prefill_seconds"` // images and prompt, up to the first token
	Decode  float64 `json:"decode_seconds"`  // the other tokens
	// Device is the answer's own share of the device's time, where the others include waiting for the rest of a batch.
	Device float64 `json:"device_seconds"`
}
