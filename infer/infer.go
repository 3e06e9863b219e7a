// Package infer defines what a model is asked and what it answers, and how tokens are chosen.
//
// It needs no libtorch. Package engine implements [Generator] on a real model.
package infer

import (
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// DefaultMaxTokens bounds an answer whose request sets no bound.
const DefaultMaxTokens = 256

// Base is the adapter name that asks for the base model alone.
const Base = "base"

// ErrTooLong marks a prompt that leaves no room for an answer in the model's context.
var ErrTooLong = Invalid("the prompt is too long")

// A RequestError is the request's own fault, and so would come again.
type RequestError struct{ Err error }

func (e RequestError) Error() string { return e.Err.Error() }
func (e RequestError) Unwrap() error { return e.Err }

// Invalid returns a [RequestError], formatted as by [fmt.Errorf].
func Invalid(format string, args ...any) error { return RequestError{fmt.Errorf(format, args...)} }

// Generator answers requests.
type Generator interface {
	Generate(ctx context.Context, request Request) (Result, error)
}

// GeneratorFunc is a function as a [Generator].
type GeneratorFunc func(context.Context, Request) (Result, error)

// Generate calls it.
func (f GeneratorFunc) Generate(ctx context.Context, request Request) (Result, error) {
	return f(ctx, request)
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
	TopP        float64 // sample from the likeliest tokens, up to this much probability; 0 means all
	Seed        uint64
	Stop        []string // the answer ends before the first of these
	// Alternatives, if above 0, asks for [Result.Spelled], with so many of the likeliest tokens at each place.
	Alternatives int

	// OnText, if set, receives the answer piece by piece, in whole characters.
	OnText func(piece string)
	// OnStep, if set, receives the [Result.Details] so far after each step of FAST or CoFFT, and may keep them.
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
		return Invalid("the token limit is %d, and cannot be negative", r.MaxTokens)
	case !(r.Temperature >= 0 && r.Temperature <= 1e6):
		return Invalid("the temperature is %v, and must be from 0 to a million", r.Temperature)
	case !(r.TopP >= 0 && r.TopP <= 1):
		return Invalid("top-p is %v, and must be from 0 to 1", r.TopP)
	case slices.Contains(r.Stop, ""):
		return Invalid("a stop text is empty")
	}
	for _, img := range r.Images {
		if img == nil || img.Bounds().Empty() {
			return Invalid("an image has no pixels")
		}
	}
	return nil
}

// CheckOneImage is [Request.Check] for a method that takes a question about one whole image.
func (r Request) CheckOneImage() error {
	shown := chat.ImageParts(r.Messages)
	switch {
	case len(r.Images) != 1:
		return Invalid("it needs exactly one image, and the request has %d", len(r.Images))
	case len(shown) != 1:
		return Invalid("the conversation has %d image parts for 1 image", len(shown))
	case shown[0] != chat.Part{Type: chat.ImagePart, Text: shown[0].Text}:
		return Invalid("it needs the whole image, and not a crop or a close-up of it")
	case r.Messages[len(r.Messages)-1].Role != chat.User:
		return Invalid("the conversation must end with a turn of the user")
	}
	return r.Check()
}
