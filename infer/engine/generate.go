package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Generate answers a request directly, in one pass.
func (e *Engine) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	started, m := time.Now(), e.model
	if err := request.Check(); err != nil {
		return infer.Result{}, err
	}
	v, err := e.choose(request.Adapter)
	if err != nil {
		return infer.Result{}, err
	}
	rendered, err := e.render(v, request)
	if err != nil {
		return infer.Result{}, err
	}
	limit := min(cmp.Or(request.MaxTokens, infer.DefaultMaxTokens), m.Decoder.Context-len(rendered.IDs))
	pixels := make([]tensor.Stored, len(request.Images))
	for i, img := range request.Images {
		pixels[i] = model.Pixels(v.preprocessor, img)
	}

	var result infer.Result
	err = m.Device.Run(func() {
		m.Device.Infer(func() {
			s := sequence{model: m, adapter: v.adapter, cache: m.NewKVCache(len(rendered.IDs) + limit)}
			logProbs := s.prefill(rendered, pixels)
			prefilled := time.Now()
			result = s.decode(ctx, logProbs, limit, request)
			result.Timings = infer.Timings{Prefill: prefilled.Sub(started).Seconds(), Decode: time.Since(prefilled).Seconds()}
		})
	})
	result.PromptTokenIDs = rendered.IDs
	return result, err
}

func (e *Engine) render(v variant, request infer.Request) (prompt.Prompt, error) {
	grids := make([]prompt.Grid, len(request.Images))
	for i, img := range request.Images {
		grids[i].Rows, grids[i].Cols = v.preprocessor.Grid(img.Bounds().Dx(), img.Bounds().Dy())
	}
	rendered, err := e.model.Prompts.Inference(request.Messages, grids)
	if room := e.model.Decoder.Context; err == nil && len(rendered.IDs) >= room {
		err = fmt.Errorf("the prompt has %d tokens, and the model's context holds %d with the answer", len(rendered.IDs), room)
	}
	return rendered, err
}

// A sequence is one answer in the making. Its methods run on the device.
type sequence struct {
	model   *model.Model
	adapter nn.Adapter
	cache   *nn.KVCache
}

// prefill reads the images and the prompt, and returns the first token's log-probabilities.
func (s sequence) prefill(rendered prompt.Prompt, images []tensor.Stored) []float32 {
	features := make([]tensor.Tensor, len(images))
	for i, pixels := range images {
		features[i] = s.model.Encode(s.adapter, pixels)
	}
	return s.feed(model.InputOf(rendered, features))
}

// feed appends tokens, and returns the log-probabilities of the one that follows.
func (s sequence) feed(in model.Input) (logProbs []float32) {
	m := s.model
	m.Device.Scope(func() {
		hidden := m.Decoder.Forward(s.adapter, s.cache, m.Embed(s.adapter, in))
		logProbs = m.Decoder.Logits(s.adapter, hidden.Narrow(0, -1, 1)).LogSoftmax().Floats()
	})
	return logProbs
}

// decode chooses tokens until one ends the turn, or there are limit of them.
func (s sequence) decode(ctx context.Context, logProbs []float32, limit int, request infer.Request) infer.Result {
	var result infer.Result
	sampler := infer.NewSampler(request.Temperature, request.Seed)
	stream, answer := s.model.Tokenizer.NewStream(), answerText{onText: request.OnText}
	for {
		tensor.Check(ctx.Err())
		token, err := sampler.Choose(logProbs)
		tensor.Check(err)
		result.TokenIDs = append(result.TokenIDs, token)
		result.LogProbs = append(result.LogProbs, float64(logProbs[token]))
		if slices.Contains(s.model.StopTokens, token) {
			result.StopReason = infer.EndOfTurn
			break
		}
		answer.add(stream.Add(token))
		if len(result.TokenIDs) == limit {
			result.StopReason = infer.Length
			break
		}
		logProbs = s.feed(model.Input{IDs: []int{token}})
	}
	answer.add(stream.Flush())
	result.Answer = answer.String()
	return result
}

// answerText gathers an answer and passes it on as it grows, without the space that leads it.
type answerText struct {
	strings.Builder
	onText func(string)
}

func (a *answerText) add(piece string) {
	if a.Len() == 0 {
		piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
	}
	a.WriteString(piece)
	if piece != "" && a.onText != nil {
		a.onText(piece)
	}
}
