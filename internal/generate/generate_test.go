package generate

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// asker returns a function that answers one question, which has no image, with a tiny model.
func asker(t *testing.T, family string) (*model.Variant, func(infer.Request) infer.Result) {
	m := testkit.Must(model.Open(t.Context(), fixture.Model(family), nil))
	t.Cleanup(m.Close)
	testkit.Check(m.Place("auto", "float32"))
	testkit.Check(m.Load(tensor.Decoding))
	v := m.Base()
	prompt := testkit.Must(v.Prompts.Inference([]chat.Message{chat.Ask(0, "Where is the cup?")}, nil))
	return v, func(request infer.Request) (result infer.Result) {
		testkit.Check(m.Device.Run(func() {
			Alone(v, func(read Reader) {
				var err error
				result, _, err = Answer(t.Context(), v, model.InputOf(prompt, nil), request, read)
				tensor.Check(err)
			})
		}))
		return result
	}
}

func TestGuessesNeverChangeTheAnswer(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		_, ask := asker(t, family)
		for _, temperature := range []float64{0, 1} {
			request := infer.Request{MaxTokens: 12, Temperature: temperature, Opening: &infer.Opening{Text: "The cup"}}
			want := ask(request)
			for name, guess := range map[string]func(string) string{
				"right": func(start string) string { return strings.TrimPrefix(want.Answer, start) },
				"half right": func(start string) string {
					return want.Answer[len(start):min(len(start)+3, len(want.Answer))] + " a cat"
				},
				"too long": func(string) string { return strings.Repeat(" no", 600) },
			} {
				request.Guess = guess
				got := ask(request)
				if !slices.Equal(got.TokenIDs, want.TokenIDs) {
					t.Errorf("%s: got %v, want %v", name, got.TokenIDs, want.TokenIDs)
				}
				testkit.Near(t, name, got.LogProbs, want.LogProbs, 1e-5)
			}
		}
	})
}

func TestAnAnswerEndsBeforeAStopAndListsItsAlternatives(t *testing.T) {
	_, ask := asker(t, "smolvlm")
	whole := ask(infer.Request{MaxTokens: 12, Alternatives: 3})
	var spelled []byte
	for i, token := range whole.Spelled {
		spelled = append(spelled, token.Bytes...)
		if top := token.Likeliest; len(top) != 3 || top[0].LogProb != whole.LogProbs[i] || top[1].LogProb < top[2].LogProb {
			t.Errorf("token %d has the alternatives %v", i, top)
		}
	}
	letters := []rune(whole.Answer)
	stop, streamed := string(letters[4:7]), ""
	got := ask(infer.Request{MaxTokens: 12, Stop: []string{stop}, OnText: func(piece string) { streamed += piece }})
	if want, _, _ := strings.Cut(whole.Answer, stop); got.Answer != want || streamed != want || got.StopReason != infer.Stopped || len(got.TokenIDs) == 12 {
		t.Errorf("stopping %q at %q gave %+v", whole.Answer, stop, got)
	}
	if !strings.HasPrefix(strings.TrimSpace(string(bytes.Runes(spelled))), whole.Answer) { // a control token follows, which only they spell
		t.Errorf("the tokens spell %q, and the answer is %q", spelled, whole.Answer)
	}
}

func TestAnOpeningIsTakenByItsProbability(t *testing.T) {
	v, ask := asker(t, "smolvlm")
	open := func(o infer.Opening) infer.Result {
		o.Text, o.Rest = "Sorry, I can", " not say"
		return ask(infer.Request{MaxTokens: 3, Opening: &o})
	}
	forced, plain := open(infer.Opening{}), ask(infer.Request{MaxTokens: 3})
	logProb := 0.0
	for _, each := range forced.LogProbs[:len(v.Prompts.Answer("Sorry, I can"))] {
		logProb += each
	}
	testkit.Near(t, "log-probability", []float64{math.Log(forced.Opening.Probability)}, []float64{logProb}, 1e-9)
	if !strings.HasPrefix(forced.Answer, "Sorry, I can not say") || len(forced.TokenIDs) != len(v.Prompts.Answer("Sorry, I can not say"))+3 {
		t.Errorf("forcing gave %+v", forced)
	}
	if got := open(infer.Opening{Threshold: forced.Opening.Probability * 0.99}); !got.Opening.Taken || got.Answer != forced.Answer {
		t.Errorf("just under its probability, got %+v", got)
	}
	for _, o := range []infer.Opening{{Threshold: forced.Opening.Probability * 1.01}, {Greedy: true}} {
		if got := open(o); got.Opening.Taken || !slices.Equal(got.TokenIDs, plain.TokenIDs) {
			t.Errorf("%+v gave %+v, want %+v", o, got, plain)
		}
	}
}

func TestAForbiddenOpeningIsLeftAtTheFirstTokenThatWouldLeadToIt(t *testing.T) {
	likeliest := func(token int) Step {
		logProbs := []float32{-3, -2, -4}
		logProbs[token] = -0.5
		return Step{logProbs: logProbs}
	}
	for want, steps := range map[int][]Step{0: {likeliest(2), likeliest(0), likeliest(2)}, 1: {likeliest(2), likeliest(1), likeliest(2)}} {
		a := &answer{opening: []int{2, 0, 2}, sampler: infer.NewSampler(0, 0, 0), request: infer.Request{Opening: &infer.Opening{Threshold: 2}}}
		if a.weighOpening(steps) || a.bannedAt != want || a.Opening.Greedy != (want == 0) {
			t.Errorf("banned token %d, want %d, with %+v", a.bannedAt, want, a.Opening)
		}
		if first := testkit.Must(a.choose(steps[0])); (first == 2) != (want == 1) {
			t.Errorf("chose %d first, with token %d banned", first, want)
		}
	}
}
