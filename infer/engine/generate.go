package engine

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"time"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// Generate answers a request directly, in one pass.
func (e *Engine) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	started := time.Now()
	if err := request.Check(); err != nil {
		return infer.Result{}, err
	}
	r := e.take()
	defer r.busy.Add(-1)
	d := r.model.Device
	v, err := r.choose(request.Adapter)
	if err != nil {
		return infer.Result{}, err
	}
	rendered, views, err := render(v, request)
	if err != nil {
		return infer.Result{}, err
	}
	sights := make([]sight, len(views))
	for i, view := range views {
		sights[i] = e.seen.prepare(v.Encoder(view), view.Cut(request.Images[i]))
	}

	var result infer.Result
	var maskStates [][]float32
	err = d.Run(func() {
		d.Infer(func() {
			features := make([]model.Features, len(views))
			for i, view := range views {
				features[i] = model.Features{Tensor: e.seen.features(d, sights[i]), View: view}
			}
			result, maskStates = generate.Answer(ctx, v, model.InputOf(rendered, features), request)
		})
	})
	if err != nil {
		return infer.Result{}, err
	}
	answered := time.Now()
	result.Timings.Prefill = answered.Sub(started).Seconds() - result.Timings.Decode
	if len(maskStates) > 0 && len(views) > 0 {
		result.Masks, err = e.drawMasks(v, views[0], request.Images[0], maskStates)
		result.Timings.Decode += time.Since(answered).Seconds()
	}
	return result, err
}

func render(v *model.Variant, request infer.Request) (prompt.Prompt, []model.View, error) {
	sizes := make([]image.Point, len(request.Images))
	for i, img := range request.Images {
		sizes[i] = img.Bounds().Size()
	}
	views, err := model.Views(request.Messages, sizes)
	if err != nil {
		return prompt.Prompt{}, nil, err
	}
	rendered, err := v.Prompts.Inference(v.Layout(request.Messages, views))
	return rendered, views, cmp.Or(err, checkRoom(v, len(rendered.IDs)))
}

func checkRoom(v *model.Variant, tokens int) error {
	if room := v.Decoder.Context; tokens >= room {
		return fmt.Errorf("%w: it has %d tokens, and the model's context holds %d with the answer", infer.ErrTooLong, tokens, room)
	}
	return nil
}

// drawMasks turns the hidden states before [SEG] into masks on a view, and pastes them into its source's pixels.
func (e *Engine) drawMasks(v *model.Variant, view model.View, source image.Image, states [][]float32) (masks []chat.Mask, err error) {
	d, seen := v.Device, e.seen.prepare(v.MaskEncoder(view), view.Cut(source))
	err = d.Run(func() {
		d.Infer(func() {
			features := e.seen.features(d, seen)
			for _, state := range states {
				d.Scope(func() {
					logits := v.Masks.Logits(d.FromFloats(state, 1, len(state)), features, view.Rect, view.Rect.Size())
					masks = append(masks, mask.FromGray(logits.Positive(view.Rect.Min), view.Source.Y, view.Source.X))
				})
			}
		})
	})
	return masks, err
}
