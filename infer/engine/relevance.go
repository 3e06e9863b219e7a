package engine

import (
	"context"
	"errors"
	"image"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/relevance"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// tracedTokens is how much of an answer its relevance is traced for, which bounds the memory.
const tracedTokens = 64

// Relevance returns how much each part of an image matters to an answer's log-probability.
// A few cells draw attention whatever is asked, so each is divided by what it gets from the first token after the image.
// The engine must have been opened with [Options.Gradients].
func (e *Engine) Relevance(ctx context.Context, img image.Image, question, answer string) (relevance.Map, error) {
	if !e.gradients {
		return relevance.Map{}, errors.New("relevance needs an engine that was opened with Gradients")
	}
	r, err := e.take()
	if err != nil {
		return relevance.Map{}, err
	}
	defer r.done()
	v, err := r.choose("")
	if err != nil {
		return relevance.Map{}, err
	}
	rendered, views, err := render(v, infer.Ask(question, img))
	if err != nil {
		return relevance.Map{}, err
	}
	targets := v.Prompts.Answer(answer)
	if targets = targets[:min(len(targets), tracedTokens, v.Decoder.Context-len(rendered.IDs))]; len(targets) == 0 {
		return relevance.Map{}, errors.New("the answer is empty")
	}
	predicting := generate.Span(len(rendered.IDs)-1, len(targets))
	seen, _, err := e.seen.see(ctx, r, v.Encoder(views[0]), img)
	if err != nil {
		return relevance.Map{}, err
	}

	var row, usual []float32
	d := v.Device
	err = d.Run(func() {
		d.Scope(func() {
			in := model.InputOf(rendered, []model.Features{{View: views[0], Stored: seen.features}})
			in = in.Then(in.Next(), targets[:len(targets)-1]...)
			traced := nn.NewTraced(d, v.Decoder.CacheShape, len(in.IDs), rendered.Tiles[len(rendered.Tiles)-1].End)
			d.WithGrad(func() { v.Logits(v.Forward(traced, in, predicting)).CrossEntropy(targets).Scale(-1).Backward() })
			row, usual = traced.Relevance(predicting), traced.Witnessed()
		})
	})
	if err != nil {
		return relevance.Map{}, err
	}
	cells, places := v.Cells(views[0]), slices.Collect(prompt.Indices(rendered.Tiles))
	m := relevance.Map{Rows: cells.Rows, Cols: cells.Cols, Box: cells.Box}
	for _, token := range cells.Tokens {
		m.Values = append(m.Values, row[places[token]]/max(usual[places[token]], 1e-20))
	}
	return m, nil
}
