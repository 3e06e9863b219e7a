// Package fast answers questions about an image by FAST, from "Visual Agents as Fast and Slow Thinkers".
//
// A switch adapter either answers at once (System 1), or names the objects that it cannot make out
// and says where they may be. System 2 then narrows each one down to a region, boxes and masks, and
// the switch adapter answers from that chain of evidence. Equation numbers are the paper's.
//
// The package needs no libtorch. Package engine implements [Model].
package fast

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// The adapters' roles.
const (
	switchAdapter   = "switch"
	proposalAdapter = string(Proposal)
	segAdapter      = string(Seg)
)

// Model is a base model with FAST's adapters.
//
// It is given the source image once for each image part, and cuts the crops itself.
// Coordinates count from the image's top left corner, whatever its bounds.
type Model interface {
	// Generate is asked for the adapter "switch", "proposal" or "seg".
	infer.Generator
	HasAdapter(role string) bool
	// Frame returns what the encoder's square covers, in source pixels, when it is shown a view.
	Frame(view image.Rectangle) chat.Box
}

// Pipeline runs FAST on a model. It is safe for concurrent use if the model is.
type Pipeline struct {
	model    Model
	options  Options
	unloaded []Part // adapters that the options want and the model lacks
}

// New returns a pipeline. The model needs a switch adapter; System 2 does without the other two.
func New(model Model, options Options) (*Pipeline, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if !model.HasAdapter(switchAdapter) {
		return nil, errors.New("FAST needs a switch adapter, and none is loaded")
	}
	options.Without = slices.Clone(options.Without)
	p := &Pipeline{model: model, options: options}
	for _, part := range []Part{Proposal, Seg} {
		if p.uses(part) && !model.HasAdapter(string(part)) {
			p.unloaded = append(p.unloaded, part)
		}
	}
	return p, nil
}

func (p *Pipeline) uses(part Part) bool {
	return !slices.Contains(p.options.Without, part) && !slices.Contains(p.unloaded, part)
}

// Generate is [Pipeline.Answer], with the whole [Result] as Details. A request to segment gets its mask in Masks.
func (p *Pipeline) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	result, err := p.Answer(ctx, request)
	plain := result.Result
	if plain.Details = result; result.Mask != nil {
		plain.Masks = []chat.Mask{*result.Mask}
	}
	return plain, err
}

// Answer answers the last turn of a conversation about one image.
//
// The request's token limit and temperature apply to the answer, and not to the steps before it.
// OnText gets the answer alone, and so gets it late where it might yet be replaced: when [Auto]
// chooses System 1, and when every object is absent. Adapter, Opening and Guess are ignored.
//
// OnStep gets a [Result] with no answer and no stop reason each time the evidence grows. Where System 2
// is CoFFT, a cofft.Result follows for each of its steps.
func (p *Pipeline) Answer(ctx context.Context, request infer.Request) (Result, error) {
	started := time.Now()
	if err := request.CheckOneImage(); err != nil {
		return Result{}, fmt.Errorf("FAST: %w", err)
	}
	r := newRun(p, request)
	think := r.answer
	if plain, ok := protocol.ParseSegmentRequest(r.question); ok {
		r.question, think = plain, r.segment
	} else if p.options.Segment {
		think = r.segment
	}
	if err := think(ctx); err != nil {
		return Result{}, err
	}
	r.result.Timings, r.result.Seconds = r.timings, time.Since(started).Seconds()
	return r.result, nil
}
