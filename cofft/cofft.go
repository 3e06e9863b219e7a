// Package cofft answers questions about an image by CoFFT, the Chain of Foresight-Focus Thought. It needs no training.
//
// For each step of reasoning, the model looks several steps ahead in several ways. The first step of
// the sample that best attends to what the question does, and that best gains in probability, is kept.
// The view then moves to the part of the image that is still to be explored. Line numbers are those
// of the paper's Algorithm 1.
//
// The package needs no libtorch. Package engine implements [Model].
package cofft

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fovea-vlm/fovea/infer"
)

// Pipeline runs CoFFT on a model. It is safe for concurrent use if the model is.
type Pipeline struct {
	model   Model
	options Options
}

// New returns a pipeline. Start the options from [Defaults].
func New(model Model, options Options) (*Pipeline, error) {
	options.Temperatures = slices.Clone(options.Temperatures)
	return &Pipeline{model, options}, options.Check()
}

// Generate is [Pipeline.Answer], with the whole [Result] as Details.
func (p *Pipeline) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	result, err := p.Answer(ctx, request)
	plain := result.Result
	plain.Details = result
	return plain, err
}

// Answer answers the last turn of a conversation about one image.
//
// The request's seed decides the samples. Its token limit bounds the last call, for a chain that
// states no answer. OnText gets the answer whole, at the end. Temperature, TopP, Opening and Guess are ignored.
// OnStep gets a [Result] with no answer and no stop reason after each step.
func (p *Pipeline) Answer(ctx context.Context, request infer.Request) (Result, error) {
	started := time.Now()
	if err := request.CheckOneImage(); err != nil {
		return Result{}, fmt.Errorf("CoFFT: %w", err)
	}
	if strings.TrimSpace(request.Messages[len(request.Messages)-1].Text()) == "" {
		return Result{}, infer.Invalid("CoFFT: the question is empty")
	}
	var result Result
	err := p.model.Examine(ctx, p.task(request), func(session Session) (err error) {
		prefilled := time.Now()
		result, err = newRun(p.options, request, session).reason()
		result.Timings = infer.Timings{Prefill: prefilled.Sub(started).Seconds(), Decode: time.Since(prefilled).Seconds()}
		result.Timings.Device = session.Busy().Seconds()
		return err
	})
	if err != nil {
		return Result{}, err
	}
	if result.Answer = infer.NewStopper(request.Stop).End(result.Answer); request.OnText != nil {
		request.OnText(result.Answer)
	}
	result.Seconds = time.Since(started).Seconds()
	return result, nil
}

func (p *Pipeline) task(request infer.Request) Task {
	o := p.options
	request.OnStep = nil // the steps are the pipeline's, and not the model's
	task := Task{Request: request, Instruction: o.Instruction, Opening: o.Opening, Description: o.Description}
	if o.readsAttention() {
		task.Layers = o.Layers
	}
	return task
}
