package engine

import (
	"context"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// mixedRequests differ in their images, adapters, lengths, sampling and guesses.
func mixedRequests(family string, count int) (requests []infer.Request) {
	var images []image.Image
	for _, name := range []string{"wide.png", "tall.png", "square.png"} {
		images = append(images, testkit.Must(picture.Open(fixture.Parity(name))))
	}
	random := rand.New(rand.NewPCG(1, 0))
	for i := range count {
		first := random.IntN(2)
		shown := images[first:][:[]int{1, 1, 1, 0, 2}[i%5]]
		r := infer.Ask(strings.Repeat("What? ", random.IntN(6))+fmt.Sprint("Is there a cat ", i), shown...)
		r.Adapter = []string{infer.Base, fixture.Parity(family, "adapter")}[random.IntN(2)]
		r.MaxTokens, r.Temperature, r.Seed = 1+random.IntN(9), float64(random.IntN(2)), uint64(i)
		if i%3 == 0 {
			r.Guess = func(string) string { return " the red cat" }
		}
		requests = append(requests, r)
	}
	return requests
}

func TestABatchedAnswerIsTheOneItWouldGetAlone(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		options := Options{Model: fixture.Model(family), Adapters: []string{fixture.Parity(family, "adapter")}, DType: "float32", OneTile: true}
		requests, alone := mixedRequests(family, 24), open(t, options)
		var want []infer.Result
		for _, request := range requests {
			want = append(want, testkit.Must(alone.Generate(t.Context(), request)))
		}
		for _, options.BatchSize = range []int{3, 32} {
			e := open(t, options)
			var all sync.WaitGroup
			for i, request := range requests {
				all.Go(func() {
					got := testkit.Must(e.Generate(t.Context(), request))
					if !slices.Equal(got.TokenIDs, want[i].TokenIDs) {
						t.Errorf("request %d got %v, want %v", i, got.TokenIDs, want[i].TokenIDs)
					}
					testkit.Near(t, "log-probabilities", got.LogProbs, want[i].LogProbs, 1e-5)
				})
				all.Go(func() { // its twin gives up half way
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					request := request
					request.MaxTokens, request.OnText = 50, func(string) { cancel() }
					_, _ = e.Generate(ctx, request)
				})
			}
			all.Wait()
			testkit.Must(e.Generate(t.Context(), requests[0]))
			if kept := e.model.Device.Retained() / (2 * e.model.Decoder.Layers); kept > idleTrees+1 {
				t.Errorf("%d caches are kept", kept)
			}
		}
	})
}

func TestSequencesSharePassesAndTheirImagesTrunk(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("llava"), DType: "float32"})
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { testkit.Must(e.Generate(t.Context(), referenceRequest())) })
	}
	all.Wait()
	if kept := e.model.Device.Retained() / (2 * e.model.Decoder.Layers); kept != 1 {
		t.Errorf("eight questions on one image left %d caches", kept)
	}
}

func TestAPassThatFailsCostsOnlyTheRequestAtFault(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("llava"), DType: "float32"})
	request := referenceRequest()
	request.MaxTokens, request.Guess = 12, func(string) string { return " the red cat" }
	want, a := testkit.Must(e.Generate(t.Context(), request)), testkit.Must(e.ask(t.Context(), request))
	defer a.done()
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			testkit.Near(t, "log-probabilities", testkit.Must(e.Generate(t.Context(), request)).LogProbs, want.LogProbs, 1e-5)
		})
		all.Go(func() {
			for range 12 { // a token that the model lacks, on the others' trunk
				err := a.scheduler.with(t.Context(), a.seat(2), func(read generate.Reader) error {
					_, err := generate.LogProbs(a.input, []int{1 << 30, 0}, read)
					return err
				})
				testkit.Mentions(t, err, "libtorch")
			}
		})
	}
	all.Wait()
}

func TestClosingWaitsForRequestsAndRefusesMore(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("llava")})
	var closing sync.WaitGroup
	request := referenceRequest()
	request.OnText = func(string) { closing.Go(e.Close) }
	testkit.Must(e.Generate(t.Context(), request))
	closing.Wait()
	_, err := e.Generate(t.Context(), referenceRequest())
	testkit.Mentions(t, err, "closed")
}

func TestARequestGoesOnDuringCoFFT(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("llava")})
	testkit.Check(e.Examine(t.Context(), cofft.Task{Request: referenceRequest(), Description: "Look."}, func(cofft.Session) error {
		_, err := e.Generate(t.Context(), referenceRequest())
		return err
	}))
}

func TestLikelihoodsAreThoseOfGeneration(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("qwen"), DType: "float32"})
	replies, want := []string{"Yes, a cat.", "No."}, []float64{0, 0}
	for i, reply := range replies {
		request, tokens := referenceRequest(), len(e.base.Prompts.Answer(reply))
		request.Opening = &infer.Opening{Text: reply}
		for _, logProb := range testkit.Must(e.Generate(t.Context(), request)).LogProbs[:tokens] {
			want[i] += logProb / float64(tokens)
		}
	}
	got, _, err := e.Likelihoods(t.Context(), referenceRequest(), replies)
	testkit.Check(err)
	testkit.Near(t, "likelihoods", got, want, 1e-5)

	_, _, err = e.Likelihoods(t.Context(), infer.Request{Messages: []chat.Message{chat.Ask(0, "Well?")}}, []string{"Yes.", strings.Repeat("no ", 900)})
	testkit.Mentions(t, err, "too long")
}
