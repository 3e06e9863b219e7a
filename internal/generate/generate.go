// Package generate decodes: an answer, the passes that many answers share, or the samples of a [Thread].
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
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// Answer continues a prompt as a request asks, and also returns the hidden state before each [SEG]
// that it writes. The prompt must leave room in the context. Only read needs the device.
func Answer(ctx context.Context, v *model.Variant, prompt model.Input, request infer.Request, read Reader) (infer.Result, [][]float32, error) {
	started := time.Now()
	a := &answer{
		Variant: v, request: request, sampler: infer.NewSampler(request.Temperature, request.TopP, request.Seed), stopper: infer.NewStopper(request.Stop),
		stream: v.Tokenizer.NewStream(), limit: cmp.Or(request.MaxTokens, infer.DefaultMaxTokens), bannedAt: -1,
	}
	if o := request.Opening; o != nil {
		a.opening = v.Prompts.Answer(o.Text)
	}
	room := Room(v, prompt, request)
	s := &sequence{read: read, room: len(prompt.IDs) + room}

	next, err := s.feed(prompt, a.guess())
	if o := request.Opening; err == nil && o != nil && a.weighOpening(append([]Step{next}, s.ahead...)) {
		a.forced, a.request.OnText, a.stopper = v.Prompts.Answer(o.Text+o.Rest), nil, infer.NewStopper(nil)
	}
	a.limit = min(min(a.limit, room)+len(a.forced), room)
	prefilled := time.Now()
	for err == nil && a.StopReason == "" {
		var token int
		if token, err = a.choose(next); cmp.Or(err, ctx.Err()) != nil {
			return infer.Result{}, nil, cmp.Or(err, ctx.Err())
		}
		if a.add(token, next); a.StopReason == "" {
			next, err = s.advance(token, a.guess)
		}
	}
	if err != nil {
		return infer.Result{}, nil, err
	}
	a.write(a.stream.Flush(), a.stopper.End)
	a.Answer, a.PromptTokenIDs = a.text.String(), prompt.IDs
	a.Timings = infer.Timings{Prefill: prefilled.Sub(started).Seconds(), Decode: time.Since(prefilled).Seconds()}
	return a.Result, a.maskStates, nil
}

// Room returns the most tokens that the answer to a request can have.
func Room(v *model.Variant, prompt model.Input, request infer.Request) int {
	left := v.Decoder.Context - len(prompt.IDs)
	tokens := min(cmp.Or(request.MaxTokens, infer.DefaultMaxTokens), left)
	if o := request.Opening; o != nil {
		tokens += len(v.Prompts.Answer(o.Text + o.Rest))
	}
	return min(tokens, left)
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
	stopper    *infer.Stopper
	begun      bool // some text other than space has come
	text       strings.Builder
	maskStates [][]float32
}

// weighOpening reads the opening's probability from the steps along it, and reports whether it is
// taken. If not, it bans the first token after which greedy decoding would finish the opening.
func (a *answer) weighOpening(steps []Step) bool {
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

func (a *answer) choose(next Step) (int, error) {
	logProbs, at := next.logProbs, len(a.TokenIDs)
	if at < len(a.forced) {
		return a.forced[at], nil
	}
	if at == a.bannedAt && slices.Equal(a.TokenIDs, a.opening[:at]) {
		logProbs = slices.Clone(logProbs)
		logProbs[a.opening[at]] = float32(math.Inf(-1))
	}
	return a.sampler.Choose(logProbs)
}

// add appends a token, and sets the stop reason if it is the last.
func (a *answer) add(token int, from Step) {
	a.TokenIDs, a.LogProbs = append(a.TokenIDs, token), append(a.LogProbs, float64(from.logProbs[token]))
	switch {
	case slices.Contains(a.StopTokens, token):
		a.StopReason = infer.EndOfTurn
		return
	case a.Variant.Masks != nil && token == a.Variant.Masks.Token:
		a.maskStates = append(a.maskStates, from.hidden)
		a.write(a.stream.Add(token)+protocol.SegToken, a.stopper.Add)
	default:
		a.write(a.stream.Add(token), a.stopper.Add)
	}
	if a.request.Alternatives > 0 {
		a.Spelled = append(a.Spelled, a.spell(token, from))
	}
	if a.stopper.Stopped() {
		a.StopReason = infer.Stopped
	} else if len(a.TokenIDs) == a.limit {
		a.StopReason = infer.Length
	}
}

func (a *answer) spell(chosen int, from Step) infer.Token {
	spell := func(token int) infer.Token {
		return infer.Token{Bytes: a.Tokenizer.Bytes(token), LogProb: float64(from.logProbs[token])}
	}
	spelled := spell(chosen)
	for _, token := range infer.Likeliest(from.logProbs, a.request.Alternatives) {
		spelled.Likeliest = append(spelled.Likeliest, spell(token))
	}
	return spelled
}

// write passes the answer's text on as it grows, without the space that leads it.
func (a *answer) write(piece string, untilStop func(string) string) {
	if !a.begun {
		piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
		a.begun = piece != ""
	}
	piece = untilStop(piece)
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
