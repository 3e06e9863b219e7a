package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// Generate answers a request directly, in one pass. Requests from several goroutines are batched as they
// come and go, and those that start with the same image read it once.
func (e *Engine) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	started := time.Now()
	a, err := e.ask(ctx, request)
	if err != nil {
		return infer.Result{}, err
	}
	defer a.done()
	var result infer.Result
	var maskStates [][]float32
	own := a.seat(generate.Room(a.variant, a.input, request))
	err = a.scheduler.with(ctx, own, func(read generate.Reader) (err error) {
		result, maskStates, err = generate.Answer(ctx, a.variant, a.input, request, read)
		return err
	})
	if err != nil {
		return infer.Result{}, err
	}
	answered := time.Now()
	result.Timings.Prefill = answered.Sub(started).Seconds() - result.Timings.Decode
	result.Timings.Device = (a.encoding + own.busy).Seconds()
	if len(maskStates) > 0 && len(a.input.Images) > 0 {
		var took time.Duration
		result.Masks, took, err = e.drawMasks(ctx, a, request.Images[0], maskStates)
		result.Timings.Decode += time.Since(answered).Seconds()
		result.Timings.Device += took.Seconds()
	}
	return result, err
}

// Likelihoods returns the mean log-probability of the tokens of each reply to a request, and the device's time.
func (e *Engine) Likelihoods(ctx context.Context, request infer.Request, replies []string) (means []float64, seconds float64, err error) {
	a, err := e.ask(ctx, request)
	if err != nil {
		return nil, 0, err
	}
	defer a.done()
	var group errgroup.Group
	means, seats := make([]float64, len(replies)), make([]*seat, len(replies))
	for i, reply := range replies {
		tokens := a.variant.Prompts.Answer(reply)
		seats[i] = a.seat(len(tokens))
		group.Go(func() error {
			if len(tokens) == 0 {
				return errors.New("a reply is empty")
			}
			if err := checkRoom(a.variant, len(a.input.IDs)+len(tokens)-1); err != nil {
				return err
			}
			return a.scheduler.with(ctx, seats[i], func(read generate.Reader) error {
				logProbs, err := generate.LogProbs(a.input, tokens, read)
				for _, logProb := range logProbs {
					means[i] += logProb / float64(len(tokens))
				}
				return err
			})
		})
	}
	err, seconds = group.Wait(), a.encoding.Seconds()
	for _, own := range seats {
		seconds += own.busy.Seconds()
	}
	return means, seconds, err
}

// An asked request has its replica, its prompt and its images' features.
type asked struct {
	*replica
	variant  *model.Variant
	input    model.Input
	encoding time.Duration
	key      trunkKey
	trunk    int
}

func (e *Engine) ask(ctx context.Context, request infer.Request) (_ *asked, err error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	a := &asked{}
	if a.replica, err = e.take(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			a.done()
		}
	}()
	if a.variant, err = a.choose(request.Adapter); err != nil {
		return nil, err
	}
	rendered, views, err := render(a.variant, request)
	if err != nil {
		return nil, err
	}
	a.input = model.InputOf(rendered, nil)
	for i, view := range views {
		seen, took, err := e.seen.see(ctx, a.replica, a.variant.Encoder(view), view.Cut(request.Images[i]))
		if err != nil {
			return nil, err
		}
		a.input.Images, a.encoding = append(a.input.Images, model.Features{View: view, Stored: seen.features}), a.encoding+took
		if i == 0 {
			_, grids := a.variant.Layout(nil, views[:1])
			a.trunk = rendered.Tiles[grids[0].Rows*grids[0].Cols].End
			a.key = trunkKey{a.variant, sha256.Sum256(fmt.Append(nil, seen.key, view.CloseUp, rendered.IDs[:a.trunk]))}
		}
	}
	return a, nil
}

// seat returns a place for the prompt and some more tokens.
func (a *asked) seat(more int) *seat {
	return &seat{variant: a.variant, key: a.key, trunk: a.trunk, tokens: len(a.input.IDs) + more}
}

func render(v *model.Variant, request infer.Request) (prompt.Prompt, []model.View, error) {
	sizes := make([]image.Point, len(request.Images))
	for i, img := range request.Images {
		sizes[i] = img.Bounds().Size()
	}
	var rendered prompt.Prompt
	views, err := model.Views(request.Messages, sizes)
	if err == nil {
		rendered, err = v.Prompts.Inference(v.Layout(request.Messages, views))
	}
	if err != nil {
		return rendered, nil, infer.RequestError{Err: err}
	}
	return rendered, views, checkRoom(v, len(rendered.IDs))
}

func checkRoom(v *model.Variant, tokens int) error {
	if room := v.Decoder.Context; tokens >= room {
		return fmt.Errorf("%w: it has %d tokens, and the model's context holds %d with the answer", infer.ErrTooLong, tokens, room)
	}
	return nil
}

// drawMasks turns the hidden states before [SEG] into masks on the first view, and pastes them into its source's pixels.
func (e *Engine) drawMasks(ctx context.Context, a *asked, source image.Image, states [][]float32) (masks []chat.Mask, took time.Duration, err error) {
	v, d, view := a.variant, a.variant.Device, a.input.Images[0].View
	seen, encoding, err := e.seen.see(ctx, a.replica, v.MaskEncoder(view), view.Cut(source))
	if err != nil {
		return nil, 0, err
	}
	took, err = d.Infer(func() {
		features := d.Restore(seen.features)
		for _, state := range states {
			d.Scope(func() {
				logits := v.Masks.Logits(d.FromFloats(state, 1, len(state)), features, view.Rect, view.Rect.Size())
				masks = append(masks, mask.FromGray(logits.Positive(view.Rect.Min), view.Source.Y, view.Source.X))
			})
		}
	})
	return masks, encoding + took, err
}
