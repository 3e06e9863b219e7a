// Package eval scores answers on the benchmarks of the FAST and CoFFT papers, by their official rules.
//
// It needs no libtorch. Package eval/run answers a benchmark's questions, and eval/compare sets runs side by side.
package eval

import (
	"encoding/json"

	"github.com/fovea-vlm/fovea/chat"
)

// Question is one item of a benchmark.
type Question struct {
	ID     string // unique within the benchmark
	Origin string // its file and record

	// Messages put it as the benchmark's authors, or else LLaVA-1.5, do. They have an image part for each of Images.
	Messages []chat.Message
	Images   []Image

	// Stem and Options are for ranking by likelihood: the question alone, and each option's text.
	// Replies has the answer that stands for each option. All are empty unless it is multiple choice.
	Stem             string
	Options, Replies []string

	Segments bool // its answer is a mask
}

// Image is a picture that questions show.
type Image struct {
	Key  string                 // equal for questions on the same picture
	Read func() ([]byte, error) // on any goroutine
}

// Prediction is a line of a run's predictions.
type Prediction struct {
	ID     string     `json:"id"`
	Answer string     `json:"answer"`
	Mask   *chat.Mask `json:"mask,omitempty"`
	// Frame is what the model's picture covers, padding included, in shares of the first image part.
	// Boxes in Answer are spelled within it. Nil means [0, 0, 1, 1].
	Frame *chat.Box `json:"frame,omitempty"`
	// Error says why the model could not take the question. It then counts as wrong.
	Error string `json:"error,omitempty"`

	System          int      `json:"system,omitempty"` // 1 or 2, for FAST
	SlowProbability *float64 `json:"slow_probability,omitempty"`

	Seconds         float64 `json:"seconds"` // its share of the device's time
	PromptTokens    int     `json:"prompt_tokens"`
	GeneratedTokens int     `json:"generated_tokens"`
	FLOPs           float64 `json:"flops"` // the CoFFT paper's estimate: 6 × generated tokens × weights

	// Evidence is a fast.Result or a cofft.Result, without its token ids.
	Evidence json.RawMessage `json:"evidence,omitempty"`

	// Stored has what the benchmark's rule takes from another tool's file, such as an extracted answer or a grade.
	Stored map[string]any `json:"-"`
}
