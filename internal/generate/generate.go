// Package generate decodes on a device: one answer, for the engine and for validation in training, or the samples of a [Thread].
package generate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// Answer continues a prompt as a request asks, and also returns the hidden state before each [SEG]
// that it writes. It runs on the variant's device, and the prompt must leave room in the context.
func Answer(ctx context.Context, v *model.Variant, prompt model.Input, request infer.Request) (infer.Result, [][]float32) {
	started := time.Now()
	a := &answer{
		Variant: v, request: request, sampler: infer.NewSampler(request.Temperature, request.Seed),
		stream: v.Tokenizer.NewStream(), limit: cmp.Or(request.MaxTokens, infer.DefaultMaxTokens), bannedAt: -1,
	}
	var taken []int
	if o := request.Opening; o != nil {
		a.opening, taken = v.Prompts.Answer(o.Text), v.Prompts.Answer(o.Text+o.Rest)
	}
	room := v.Decoder.Context - len(prompt.IDs)
	s := newSequence(v, len(prompt.IDs)+min(a.limit+len(taken), room))

	next := s.feed(prompt, a.guess())
	if request.Opening != nil && a.weighOpening(append([]step{next}, s.ahead...)) {
		a.forced, a.request.OnText = taken, nil
	}
	a.limit = min(a.limit+len(a.forced), room)
	prefilled := time.Now()
	for {
		tensor.Check(ctx.Err())
		token := a.choose(next)
		if a.add(token, next); a.StopReason != "" {
			break
		}
		next = s.advance(token, a.guess)
	}
	a.write(a.stream.Flush())
	a.Answer, a.PromptTokenIDs = a.text.String(), prompt.IDs
	a.Timings = infer.Timings{Prefill: prefilled.Sub(started).Seconds(), Decode: time.Since(prefilled).Seconds()}
	return a.Result, a.maskStates
}

// An answer is the tokens chosen so far, and the rules for choosing more.
type answer struct {
	*model.Variant
	infer.Result
	request infer.Request
	sampler *infer.Sampler
	limit   int

	opening  []int
	forced   []int // the tokens that the answer must start with
	bannedAt int   // the place of the opening's token that it must not reach, or -1

	stream     *tokenizer.Stream
	text       strings.Builder
	maskStates [][]float32
}

// weighOpening reads the opening's probability from the steps along it, and reports whether it is
// taken. If not, it bans the first token after which greedy decoding would finish the opening.
func (a *answer) weighOpening(steps []step) bool {
	if len(steps) < len(a.opening) { // the context has no room for it
		return false
	}
	outcome, wanted := infer.OpeningOutcome{Probability: 1, Greedy: true}, a.request.Opening
	for i, token := range slices.Backward(a.opening) {
		if outcome.Greedy {
			a.bannedAt = i
		}
		outcome.Probability *= math.Exp(float64(steps[i].logProbs[token]))
		outcome.Greedy = outcome.Greedy && steps[i].logProbs[token] == slices.Max(steps[i].logProbs)
	}
	if outcome.Taken = outcome.Probability >= wanted.Threshold; wanted.Greedy {
		outcome.Taken = outcome.Greedy
	}
	a.Opening = outcome
	return outcome.Taken
}

func (a *answer) choose(next step) int {
	logProbs, at := next.logProbs, len(a.TokenIDs)
	if at < len(a.forced) {
		return a.forced[at]
	}
	if at == a.bannedAt && slices.Equal(a.TokenIDs, a.opening[:at]) {
		logProbs = slices.Clone(logProbs)
		logProbs[a.opening[at]] = float32(math.Inf(-1))
	}
	token, err := a.sampler.Choose(logProbs)
	tensor.Check(err)
	return token
}

// add appends a token, and sets the stop reason if it is the last.
func (a *answer) add(token int, from step) {
	a.TokenIDs, a.LogProbs = append(a.TokenIDs, token), append(a.LogProbs, float64(from.logProbs[token]))
	switch {
	case slices.Contains(a.StopTokens, token):
		a.StopReason = infer.EndOfTurn
		return
	case a.Variant.Masks != nil && token == a.Variant.Masks.Token:
		a.maskStates = append(a.maskStates, from.hidden)
		a.write(a.stream.Add(token) + protocol.SegToken)
	default:
		a.write(a.stream.Add(token))
	}
	if len(a.TokenIDs) == a.limit {
		a.StopReason = infer.Length
	}
}

// write passes the answer's text on as it grows, without the space that leads it.
func (a *answer) write(piece string) {
	if a.text.Len() == 0 {
		piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
	}
	a.text.WriteString(piece)
	if piece != "" && a.request.OnText != nil {
		a.request.OnText(piece)
	}
}

// guess returns the tokens that are likely to come next.
func (a *answer) guess() []int {
	at := len(a.TokenIDs)
	switch {
	case at == 0 && a.opening != nil:
		return a.opening
	case at < len(a.forced):
		return a.forced[at:]
	case a.request.Guess == nil:
		return nil
	}
	text := a.text.String()
	if more := a.request.Guess(text); more != "" {
		if whole := a.Prompts.Answer(text + more); len(whole) > at && slices.Equal(whole[:at], a.TokenIDs) {
			return whole[at:]
		}
	}
	return nil
}
