package fast

import (
	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
)

// Result is an answer, and how it was reached. Boxes and masks are in source pixels.
type Result struct {
	// Result is that of the answering call, with the timings of all calls summed.
	// A fixed sentence, which no model wrote, has no tokens.
	infer.Result

	System System `json:"system"`
	// SlowProbability is that of the switch adapter's refusal, whichever system ran.
	SlowProbability float64  `json:"slow_probability"`
	Evidence        Evidence `json:"evidence"`

	// Mask answers a request to segment, unless the object is absent. MaskPNG is the same as a picture.
	Mask    *chat.Mask `json:"mask,omitempty"`
	MaskPNG []byte     `json:"mask_png,omitempty"`

	// CoFFT is how System 2 reasoned, where [Options] make it CoFFT.
	CoFFT *cofft.Result `json:"cofft,omitempty"`

	// PromptTokens and GeneratedTokens are those of all the calls.
	PromptTokens    int `json:"prompt_tokens"`
	GeneratedTokens int `json:"generated_tokens"`

	Trace   []Step   `json:"trace"`
	Notes   []string `json:"notes"`
	Seconds float64  `json:"seconds"`
}

// Spent counts the tokens of all the calls.
func (r Result) Spent() (prompt, generated int) { return r.PromptTokens, r.GeneratedTokens }

// Evidence is the chain of evidence. It is empty for System 1.
type Evidence struct {
	// Missing and Clues are as the switch adapter wrote them, even where [Options] leave them unused.
	Missing []string  `json:"missing"`
	Clues   []string  `json:"clues"`
	Region  *chat.Box `json:"region"`  // of the first search
	Objects []Object  `json:"objects"` // the instances that were found
	Absent  []string  `json:"absent"`  // the objects that are not there
}

// Object is one instance of a missing object.
type Object struct {
	Name     string     `json:"name"`
	Box      chat.Box   `json:"box"` // tight around the mask, if there is one
	Mask     *chat.Mask `json:"mask"`
	Region   chat.Box   `json:"region"`   // the view in which it was found
	Proposed *chat.Box  `json:"proposed"` // the proposal adapter's box, if that adapter ran
}

// Stage says what a call to the model was for.
type Stage string

// The stages, in the order in which they run.
const (
	SwitchStage Stage = "switch" // equations 2 and 3
	RegionStage Stage = "region" // equation 4
	BoxesStage  Stage = "boxes"  // equation 5
	MaskStage   Stage = "mask"   // equation 6
	AnswerStage Stage = "answer" // equation 7
)

// Step is one call to the model.
type Step struct {
	Stage   Stage    `json:"stage"`
	Adapter string   `json:"adapter"`
	View    chat.Box `json:"view"`   // the part of the image that was shown
	Prompt  string   `json:"prompt"` // the last turn, with <image> in each image's place
	Reply   string   `json:"reply"`
	Seconds float64  `json:"seconds"`
	// Fallback says what was done about a reply that could not be used. It is usually empty.
	Fallback string `json:"fallback"`
}

// emptyResult returns a result whose lists are [] in JSON.
func emptyResult() Result {
	return Result{
		Evidence: Evidence{Missing: []string{}, Clues: []string{}, Objects: []Object{}, Absent: []string{}},
		Notes:    []string{},
	}
}
