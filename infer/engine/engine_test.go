package engine

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func open(t *testing.T, options Options) *Engine {
	e := testkit.Must(Open(t.Context(), options))
	t.Cleanup(e.Close)
	return e
}

func referenceRequest() infer.Request {
	request := infer.Ask(fixture.Question, testkit.Must(picture.Open(fixture.Parity("wide.png"))))
	request.MaxTokens = 8
	return request
}

func TestAnswersMatchTransformersWithAdaptersTakingTurns(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		e := open(t, Options{Model: fixture.Model(family), Adapters: []string{fixture.Parity(family)}, DType: "float32"})
		live := e.model.Device.Live()
		var requests sync.WaitGroup
		for name, want := range fixture.Read(family).Answers {
			request := referenceRequest()
			if request.Adapter = name; name != infer.Base {
				request.Adapter = fixture.Parity(family, name)
			}
			var streamed strings.Builder
			request.OnText = func(piece string) { streamed.WriteString(piece) }
			requests.Go(func() {
				got := testkit.Must(e.Generate(t.Context(), request))
				if !slices.Equal(got.PromptTokenIDs, want.PromptTokenIDs) || !slices.Equal(got.TokenIDs, want.TokenIDs) {
					t.Errorf("%s: got %+v, want %+v", name, got, want)
				}
				testkit.Near(t, name, got.LogProbs, want.LogProbs, fixture.Tolerance)
				if got.Answer == "" || streamed.String() != got.Answer || got.StopReason != infer.Length {
					t.Errorf("%s: streamed %q for %+v", name, streamed.String(), got)
				}
			})
		}
		requests.Wait()
		if e.model.Device.Live() != live {
			t.Errorf("%d tensors are live, from %d", e.model.Device.Live(), live)
		}
		_, err := e.Generate(t.Context(), referenceRequest())
		testkit.Mentions(t, err, "needs one adapter", "by-name")
	})
}

func TestSixteenBitTypesStayClose(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		want := fixture.Read(family).Answers["adapter"]
		for dtype, tolerance := range map[string]float64{"bfloat16": 0.1, "float16": 0.02} {
			e := open(t, Options{Model: fixture.Model(family), Adapters: []string{fixture.Parity(family, "adapter")}, DType: dtype})
			got := testkit.Must(e.Generate(t.Context(), referenceRequest()))
			testkit.Near(t, dtype, got.LogProbs[:1], want.LogProbs[:1], tolerance)
		}
	})
}

func TestInt8WeightsStayCloseAndAreAnotherModel(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		options := Options{Model: fixture.Model(family), Adapters: []string{fixture.Parity(family, "adapter")}, DType: "float32"}
		exact := open(t, options)
		options.Int8 = true
		rounded, want := open(t, options), fixture.Read(family).Answers["adapter"].LogProbs[0]
		if gap := math.Abs(testkit.Must(rounded.Generate(t.Context(), referenceRequest())).LogProbs[0] - want); gap < 1e-6 || gap > 0.1 {
			t.Errorf("the first token's log-probability moved by %v", gap)
		}
		if testkit.Must(exact.Digest()) == testkit.Must(rounded.Digest()) {
			t.Error("a run could resume with the other weights")
		}
	})
}

func TestEveryStopTokenOfTheGenerationConfigEndsTheAnswer(t *testing.T) {
	want := fixture.Read("llava").Answers["base"].TokenIDs
	want = want[:slices.Index(want, want[3])+1]
	dir := testkit.Copy(t, fixture.Model("llava"))
	testkit.Replace(filepath.Join(dir, "generation_config.json"), `"eos_token_id": 2`, fmt.Sprintf(`"eos_token_id": [2, %d]`, want[len(want)-1]))
	got := testkit.Must(open(t, Options{Model: dir, DType: "float32"}).Generate(t.Context(), referenceRequest()))
	if !slices.Equal(got.TokenIDs, want) || got.StopReason != infer.EndOfTurn {
		t.Errorf("got %+v, want tokens %v", got, want)
	}
}

func TestSamplingIsSeeded(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("smolvlm")})
	sample := func(seed uint64) []int {
		request := referenceRequest()
		request.Temperature, request.Seed = 1, seed
		return testkit.Must(e.Generate(t.Context(), request)).TokenIDs
	}
	if first := sample(1); !slices.Equal(first, sample(1)) || slices.Equal(first, sample(2)) {
		t.Error("the seed does not decide the answer")
	}
}

func TestFailedRequestsLeaveTheEngineAsItWas(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("llava"), DType: "float32"})
	live := e.model.Device.Live()
	for phrase, spoil := range map[string]func(*infer.Request){
		"context holds 512": func(r *infer.Request) { *r = infer.Ask(strings.Repeat("why? ", 600)) },
		"no pixels":         func(r *infer.Request) { r.Images[0] = &image.NRGBA{} },
		"image":             func(r *infer.Request) { r.Images = nil },
		"temperature":       func(r *infer.Request) { r.Temperature = -1 },
		`"seg" matches 0`:   func(r *infer.Request) { r.Adapter = "seg" },
	} {
		request := referenceRequest()
		spoil(&request)
		_, err := e.Generate(t.Context(), request)
		testkit.Mentions(t, err, phrase)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request := referenceRequest()
	request.OnText = func(string) { cancel() }
	if _, err := e.Generate(ctx, request); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled request gave %v", err)
	}
	got := testkit.Must(e.Generate(t.Context(), referenceRequest()))
	if want := fixture.Read("llava").Answers["base"].TokenIDs; !slices.Equal(got.TokenIDs, want) || e.model.Device.Live() != live {
		t.Errorf("got %v, want %v; %d tensors are live, from %d", got.TokenIDs, want, e.model.Device.Live(), live)
	}
}

func TestAnAnswerEndsWhereTheContextDoes(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("llava"), DType: "float32"})
	request := referenceRequest()
	request.MaxTokens = 1 << 40
	e.model.Decoder.Context = len(fixture.Read("llava").Answers["base"].PromptTokenIDs) + 3
	if got := testkit.Must(e.Generate(t.Context(), request)); len(got.TokenIDs) != 3 || got.StopReason != infer.Length {
		t.Errorf("got %+v", got)
	}
}
