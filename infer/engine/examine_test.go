package engine

import (
	"context"
	"errors"
	"image"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const attentionTolerance = 1e-5

// A pythonRun is what scripts/peer/cofft.py did with samples of its own.
type pythonRun struct {
	Options struct {
		cofft.Options
		MaxSteps   int   `json:"max_steps"`
		StepTokens int   `json:"step_tokens"`
		Layers     []int `json:"layers"`
	}
	Grid                  cofft.Grid
	Description, Question cofft.Map
	Steps                 []struct {
		cofft.Step
		Candidates []struct {
			cofft.Candidate
			Attention cofft.Map
		} `json:"candidates"`
	}
}

func (p pythonRun) options() cofft.Options {
	o, given := cofft.Defaults(), p.Options
	o.Samples, o.Foresight, o.MaxSteps, o.StepTokens = given.Samples, given.Foresight, given.MaxSteps, given.StepTokens
	o.Instruction, o.Opening, o.Description, o.Marker = given.Instruction, given.Opening, given.Description, given.Marker
	var layers []string
	for _, layer := range given.Layers {
		layers = append(layers, strconv.Itoa(layer))
	}
	o.Layers, o.Normalization = cofft.Layers(strings.Join(layers, ",")), given.Normalization
	return o
}

// A replay makes an engine draw a Python run's samples, and compares the attention maps.
type replay struct {
	*testing.T
	cofft.Session
	engine *Engine
	want   pythonRun
	step   int
}

func (r *replay) Examine(ctx context.Context, task cofft.Task, reason func(cofft.Session) error) error {
	return r.engine.Examine(ctx, task, func(s cofft.Session) error {
		r.Session = s
		testkit.Near(r, "the description's map", s.Prompt().Description, r.want.Description, attentionTolerance)
		testkit.Near(r, "the question's map", s.Prompt().Question, r.want.Question, attentionTolerance)
		return reason(r)
	})
}

func (r *replay) Sample(view image.Rectangle, chain []int, writers []cofft.Writer) (float64, []cofft.Map, error) {
	if r.step++; r.step > len(r.want.Steps) { // the call for the answer
		return r.Session.Sample(view, chain, writers)
	}
	candidates := r.want.Steps[r.step-1].Candidates
	for i, c := range candidates {
		writers[i] = &dictation{writers[i], c.TokenIDs}
	}
	logProb, maps, err := r.Session.Sample(view, chain, writers)
	for i := range maps {
		testkit.Near(r, "a sample's map", maps[i], candidates[i].Attention, attentionTolerance)
	}
	return logProb, maps, err
}

// A dictation leaves a writer one choice, at its true log-probability.
type dictation struct {
	cofft.Writer
	tokens []int
}

func (d *dictation) Write(logProbs []float32) (int, bool, error) {
	only := slices.Repeat([]float32{float32(math.Inf(-1))}, len(logProbs))
	only[d.tokens[0]], d.tokens = logProbs[d.tokens[0]], d.tokens[1:]
	return d.Writer.Write(only)
}

func TestCoFFTMatchesTransformersAndAnIndependentVersion(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		var recorded struct {
			Question string
			Runs     []pythonRun
		}
		testkit.Check(jsonfile.Read(fixture.CoFFT(family), &recorded))
		e, crops := open(t, Options{Model: fixture.Model(family), DType: "float32"}), 0
		for _, want := range recorded.Runs {
			pipeline := testkit.Must(cofft.New(&replay{T: t, engine: e, want: want}, want.options()))
			got := testkit.Must(pipeline.Answer(t.Context(), infer.Ask(recorded.Question, referenceRequest().Images...)))
			if len(got.Steps) != len(want.Steps) || got.Grid.Rows != want.Grid.Rows {
				t.Fatalf("got %d steps on %+v, want %d on %+v", len(got.Steps), got.Grid, len(want.Steps), want.Grid)
			}
			for i, step := range got.Steps {
				wanted := want.Steps[i]
				if step.Chosen != wanted.Chosen || step.Focus != wanted.Focus || (step.Gate == nil) != (wanted.Gate == nil) {
					t.Fatalf("step %d: got %+v, want %+v", i, step, wanted.Step)
				}
				for j, c := range step.Candidates {
					w := wanted.Candidates[j]
					testkit.Near(t, "scores", []float64{c.EAtt, c.EProb}, []float64{w.EAtt, w.EProb}, fixture.Tolerance)
				}
				if g, w := step.Gate, wanted.Gate; g != nil {
					testkit.Near(t, "gate", []float64{g.Best, g.Mean, g.Margin}, []float64{w.Best, w.Mean, w.Margin}, attentionTolerance)
				}
			}
			taken, _ := got.Crops()
			crops += taken
		}
		if crops == 0 {
			t.Error("no step was drawn on a crop")
		}
	})
}

// A greedy writer stops after a given number of tokens.
type greedy struct {
	first, left int // first, unless 0, is forced
	logProbs    []float32
}

func (g *greedy) Write(logProbs []float32) (token int, more bool, err error) {
	if token = slices.Index(logProbs, slices.Max(logProbs)); g.first != 0 {
		token, g.first = g.first, 0
	}
	g.left, g.logProbs = g.left-1, append(g.logProbs, logProbs[token])
	return token, g.left > 0, nil
}

func TestABatchOfSamplesEqualsSingleOnesAndADirectAnswer(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		e := open(t, Options{Model: fixture.Model(family), Adapters: []string{fixture.Parity(family, "adapter")}, DType: "float32"})
		task := cofft.Task{Request: referenceRequest(), Description: "Look.", Layers: cofft.LastLayers}
		whole := task.Request.Images[0].Bounds()
		writers := func() []*greedy { return []*greedy{{left: 8}, {first: 70, left: 2}, {first: 90, left: 5}} }
		testkit.Check(e.Examine(t.Context(), task, func(s cofft.Session) error {
			batch := writers()
			_, maps, err := s.Sample(whole, nil, []cofft.Writer{batch[0], batch[1], batch[2]})
			for i, alone := range writers() {
				_, single, failed := s.Sample(whole, nil, []cofft.Writer{alone})
				testkit.Near(t, "log-probabilities", batch[i].logProbs, alone.logProbs, 1e-5)
				testkit.Near(t, "attention", maps[i], single[0], 1e-6)
				err = errors.Join(err, failed)
			}
			for i, want := range fixture.Read(family).Answers["adapter"].LogProbs {
				testkit.Near(t, "the direct answer", batch[0].logProbs[i:i+1], []float32{float32(want)}, fixture.Tolerance)
			}
			return err
		}))
	})
}

func brief() cofft.Options {
	o := cofft.Defaults()
	o.Foresight, o.MaxSteps, o.StepTokens, o.Instruction = 2, 3, 3, "Think."
	return o
}

func TestQuestionsSpreadOverDevicesGetTheSameAnswers(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("qwen"), Device: "cpu, cpu"})
	first, second := testkit.Must(e.take()), testkit.Must(e.take())
	if first == second {
		t.Error("two requests at once share a device")
	}
	first.done()
	second.done()
	pipeline := testkit.Must(cofft.New(e, brief()))
	want := testkit.Must(pipeline.Answer(t.Context(), referenceRequest())).Result
	var requests sync.WaitGroup
	for range 4 {
		requests.Go(func() {
			got := testkit.Must(pipeline.Answer(t.Context(), referenceRequest())).Result
			if got.Timings = want.Timings; !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
	requests.Wait()
}

func TestCoFFTKeepsWithinTheContextAndLeavesNoTensor(t *testing.T) {
	e := open(t, Options{Model: fixture.Model("llava"), DType: "bfloat16"})
	live, options, request := e.model.Device.Live(), cofft.Defaults(), referenceRequest()
	request.Messages = append(request.Messages, chat.Reply("Yes."), chat.Ask(0, "Where?"))
	got := testkit.Must(testkit.Must(cofft.New(e, options)).Answer(t.Context(), request))
	if got.StopReason != infer.Length || len(got.PromptTokenIDs)+len(got.TokenIDs) > e.model.Decoder.Context {
		t.Errorf("stopped for %s after %d + %d tokens", got.StopReason, len(got.PromptTokenIDs), len(got.TokenIDs))
	}
	options.Layers = "2"
	_, err := testkit.Must(cofft.New(e, options)).Answer(t.Context(), request)
	testkit.Mentions(t, err, "no layer 2")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := testkit.Must(cofft.New(e, brief())).Answer(ctx, request); !errors.Is(err, context.Canceled) || e.model.Device.Live() != live || e.model.Device.Retained() != 0 {
		t.Errorf("got %v; %d tensors are live, from %d", err, e.model.Device.Live(), live)
	}
}
