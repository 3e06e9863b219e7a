// Package infer defines what a model is asked and what it answers, and how tokens are chosen.
//
// It needs no libtorch. Package engine implements [Generator] on a real model.
package infer

import (
	"context"
	"errors"
	"fmt"
	"image"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// DefaultMaxTokens bounds an answer whose request sets no bound.
const DefaultMaxTokens = 256

// Base is the adapter name that asks for the base model alone.
const Base = "base"

// ErrTooLong marks a prompt that leaves no room for an answer in the model's context.
var ErrTooLong = errors.New("the prompt is too long")

// Generator answers requests.
type Generator interface {
	Generate(ctx context.Context, request Request) (Result, error)
}

// Request is a conversation to be answered.
type Request struct {
	Messages []chat.Message
	Images   []image.Image // one for each image part, in order

	// Adapter is [Base], or the role or folder of a loaded adapter. Left empty, it means the only
	// adapter loaded, or the switch adapter if there are several.
	Adapter     string
	MaxTokens   int     // 0 means [DefaultMaxTokens]
	Temperature float64 // 0 is greedy
	Seed        uint64

	// OnText, if set, receives the answer piece by piece, in whole characters.
	OnText func(piece string)
	// OnStep, if set, receives the [Result.Details] so far after each step of FAST or CoFFT, and may keep them.
	// It must return quickly, since CoFFT holds its device meanwhile.
	OnStep func(details any)

	// Opening, if set, decides by its probability whether the answer starts with a given text.
	Opening *Opening
	// Guess, if set, says what is likely to follow the answer so far. A guess is checked in one pass
	// and kept as far as it is right, so it changes the speed and not the answer.
	Guess func(answer string) string
}

// Opening is a way that an answer may start.
type Opening struct {
	Text string
	// The answer starts with Text if its probability is at least Threshold, and is otherwise kept
	// from doing so. So 0 forces the opening, and anything above 1 forbids it.
	Threshold float64
	// Greedy, in place of Threshold, takes the opening if greedy decoding would write it.
	Greedy bool
	// Rest follows Text when the opening is taken. Such an answer is not passed to OnText.
	Rest string
}

// Ask returns the request for one question about some images.
func Ask(question string, images ...image.Image) Request {
	return Request{Messages: []chat.Message{chat.Ask(len(images), question)}, Images: images}
}

// OpenImage reads a JPEG, PNG, GIF, WebP, BMP or TIFF file as training does: upright, by its EXIF tag.
func OpenImage(path string) (image.Image, error) {
	img, err := picture.Open(path)
	if err != nil {
		return nil, err
	}
	return img, nil
}

// Check returns an error if no model could answer the request.
func (r Request) Check() error {
	switch {
	case r.MaxTokens < 0:
		return fmt.Errorf("the token limit is %d, and cannot be negative", r.MaxTokens)
	case !(r.Temperature >= 0):
		return fmt.Errorf("the temperature is %v, and must be 0 or more", r.Temperature)
	}
	for _, img := range r.Images {
		if img == nil || img.Bounds().Empty() {
			return errors.New("an image has no pixels")
		}
	}
	return nil
}

// CheckOneImage is [Request.Check] for a method that takes a question about one whole image.
func (r Request) CheckOneImage() error {
	shown := chat.ImageParts(r.Messages)
	switch {
	case len(r.Images) != 1:
		return fmt.Errorf("it needs exactly one image, and the request has %d", len(r.Images))
	case len(shown) != 1:
		return fmt.Errorf("the conversation has %d image parts for 1 image", len(shown))
	case shown[0] != chat.Part{Type: chat.ImagePart, Text: shown[0].Text}:
		return errors.New("it needs the whole image, and not a crop or a close-up of it")
	case r.Messages[len(r.Messages)-1].Role != chat.User:
		return errors.New("the conversation must end with a turn of the user")
	}
	return r.Check()
}

// StopReason says why an answer ended.
type StopReason string

// The ways an answer ends.
const (
	EndOfTurn StopReason = "end"    // the model finished
	Length    StopReason = "length" // the token limit or the model's context was reached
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
	// Opening is what came of the request's.
	Opening OpeningOutcome `json:"-"`
	// Details is how the answer was reached: a fast.Result, a cofft.Result, or nil for one pass.
	Details any `json:"-"`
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
