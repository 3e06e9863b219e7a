package cofft

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const done = "Answer: B |" + marker

func TestHowStepsAreCut(t *testing.T) {
	for name, test := range map[string]struct{ reply, first, sample string }{
		"at lines, up to the foresight": {"a|\n|b\n|c\n", "a", "a\nb\n"},
		"not at blank lines":            {"\n| \n|a\n|\n|b\n|c\n", "a", "\n \na\n\nb\n"},
		"at the cap":                    {"a|b|c|d|e|f|g|h|i", "abcd", "abcdefgh"},
		"at the end token":              {"a|b", "ab", "ab"},
		"after the marker's line":       {"REASONING|_COMPLETE|.\n|b\n", marker + ".", marker + ".\n"},
	} {
		step := says(test.reply, done).answer(func(o *Options) { o.Foresight, o.StepTokens = 2, 4 }).Steps[0]
		same(t, name, []string{step.Text, step.Candidates[0].Text}, []string{test.first, test.sample})
	}
}

func TestEachWayToStop(t *testing.T) {
	for name, test := range map[string]struct {
		model     *fake
		reason    infer.StopReason
		steps     int
		reasoning string
	}{
		"the marker, once committed": {says("a\n|"+marker, marker), Complete, 2, "a\n" + marker},
		"the marker, cut by the cap": {says("a|b|c|REASONING", "_COMPLETE\n"), Complete, 2, "abc" + marker},
		"the end, once committed":    {says("a\n|b", "b"), infer.EndOfTurn, 2, "a\nb"},
		"a repeat":                   {says("a\n", "b\n", "a\n"), Converged, 3, "a\nb"},
		"a renumbered repeat":        {says("1. Look\n", "Step 2: look\n"), Converged, 2, "1. Look"},
		"the step limit":             {says("1.5\n", "2.5\n", "c\n", "d\n", "e\n"), StepLimit, 4, "1.5\n2.5\nc\nd"},
	} {
		result := test.model.answer(func(o *Options) { o.MaxSteps, o.StepTokens = 4, 4 })
		same(t, name, []any{result.StopReason, len(result.Steps), result.Reasoning}, []any{test.reason, test.steps, test.reasoning})
	}
}

func TestDifferentStepsAreNoRepeat(t *testing.T) {
	for name, model := range map[string]*fake{
		"Chinese":  says("Step 1: 猫在左边\n", "Step 2: 狗在右边\n", done),
		"headings": says("**Step 1:**\n", "a\n", "**Step 2:**\n", "b\n", done),
		"a sign":   says("Step 1: -5\n", "Step 2: 5\n", done),
		"LaTeX":    says("\\[\n", "x=1\n", "\\]\n", "\\[\n", "y=2\n", done),
	} {
		same(t, name, model.answer().StopReason, Complete)
	}
}

func TestTheLastCallKeepsToTheTask(t *testing.T) {
	if _, err := says(marker, strings.Repeat("x|", 100)).answerTo(infer.Ask(question, photo), func(o *Options) { o.Foresight = 1 }); err != nil {
		t.Error(err)
	}
}

func TestAFullContextStillLeavesRoomForAnAnswer(t *testing.T) {
	model := says("a|\n", "b|c|d", strings.Repeat("x|", 99))
	model.room = answerReserve + 3
	result := model.answer()
	same(t, "result", []any{result.StopReason, result.Reasoning, result.Answer}, []any{infer.Length, "a\nb", strings.Repeat("x", answerReserve-1)})

	_, err := (&fake{room: answerReserve}).answerTo(infer.Ask(question, photo))
	same(t, "a prompt that is too long", errors.Is(err, infer.ErrTooLong), true)
}

func TestTheAnswer(t *testing.T) {
	for name, test := range map[string]struct {
		model         *fake
		answer, asked string // asked is the last call's chain, if there is one
	}{
		"stated":           {says("a\n", done), "B", ""},
		"stated in bold":   {says("**Final answer:** **B**\n", marker), "B", ""},
		"stated below":     {says("Answer:\n", "B\n", marker), "B", ""},
		"stated twice":     {says("Answer: A\n", done), "B", ""},
		"outright":         {says("A| cat."), "A cat.", ""},
		"asked for":        {says("a\n", "b", " B|\n|more"), "B", "a\nb\nAnswer:"},
		"on a fresh line":  {says("a\n", "a\n", " B |"+marker), "B", "a\nAnswer:"},
		"after no thought": {says("", " B"), "B", "Answer:"},
	} {
		result := test.model.answer()
		same(t, name, []any{result.Answer, result.Prompted}, []any{test.answer, test.asked != ""})
		want := []call{}
		if test.asked != "" {
			want = append(want, call{whole, test.asked, 1})
		}
		same(t, name, test.model.calls[len(result.Steps):], want)
	}
}

func TestTheLastCallIsGreedyAndBounded(t *testing.T) {
	var heard []string
	request := infer.Ask(question, photo)
	request.MaxTokens, request.Temperature, request.OnText = 20, 1, func(text string) { heard = append(heard, text) }
	result := testkit.Must(says(marker, strings.Repeat("x/y|", 30)).answerTo(request))
	same(t, "text", heard, []string{strings.Repeat("x", 20)})
	same(t, "cost", []float64{float64(result.GeneratedTokens), result.FLOPs}, []float64{4*2 + 20, 6 * 28 * 1000})
}

func TestEProbIsUnderTheCurrentView(t *testing.T) {
	model := &fake{question: patch(0, 0), chainLogProbs: map[image.Rectangle]float64{image.Rect(0, 0, 80, 40): -6}, script: [][]reply{
		{{"a|\n|b\n", []float32{-1, -2, -6}, patch(0, 0)}},
		{{"c\n|d|\n", []float32{-3, -1, -5}, nil}, {done, []float32{-1, -0.5, -0.5}, nil}},
	}}
	result := model.answer(func(o *Options) { o.Samples, o.Foresight = 2, 2 })
	eProb := func(c Candidate) float64 { return c.EProb }
	near(t, "on an empty chain", each(result.Steps[0].Candidates, eProb), (-3.0/2-9.0/3)/2, (-3.0/2-9.0/3)/2)
	// The chain's two tokens were drawn at -3 in all, and now have -6. The second sample has one step.
	near(t, "in the crop", each(result.Steps[1].Candidates, eProb), (-9.0/3-15.0/5)/2+3, -8.0/5+3)
	near(t, "the chain's tokens, as drawn", result.LogProbs, -1, -2, -1, -0.5)
}

// rivals has a likely sample, and one that attends to what the question does.
func rivals() *fake {
	return &fake{question: patch(0, 0), script: [][]reply{
		{{"likely\n", []float32{-1}, patch(6, 6)}, {"attentive\n", []float32{-1.1}, patch(0, 0)}}, {{text: done}},
	}}
}

func TestScoresMixTwoSoftmaxes(t *testing.T) {
	step := rivals().answer(func(o *Options) { o.Samples, o.Foresight = 2, 1 }).Steps[0]
	first := 0.3/(1+math.Exp(1-step.Candidates[0].EAtt)) + 0.7/(1+math.Exp(-0.1))
	near(t, "scores", each(step.Candidates, func(c Candidate) float64 { return c.Score }), first, 1-first)
	same(t, "chosen", step.Chosen, 1)
	same(t, "chosen of equals", says(done).answer().Steps[0].Chosen, 0)
}

func TestAblations(t *testing.T) {
	for name, test := range map[string]struct {
		lambda float64
		crop   bool
		step   string
		layers Layers
	}{
		"whole":               {0.3, true, "attentive", MiddleLayers},
		"no attention score":  {0, true, "likely", MiddleLayers},
		"no crop":             {0.3, false, "attentive", MiddleLayers},
		"Predictive Decoding": {0, false, "likely", ""},
	} {
		model := rivals()
		result := model.answer(func(o *Options) { o.Lambda, o.Crop = test.lambda, test.crop })
		step, reads := result.Steps[0], test.layers != ""
		same(t, name, []any{step.Text, model.task.Layers}, []any{test.step, test.layers})
		same(t, name+": maps", []bool{result.QuestionMap != nil, step.Candidates[0].Map != nil}, []bool{reads, reads})
		same(t, name+": crops", []bool{step.Gate != nil, model.explored != nil, model.calls[1].view != whole}, slices.Repeat([]bool{test.crop}, 3))
	}
}

func TestCropsNeverNestAndTheLastFocusIsTheWholeImage(t *testing.T) {
	model := &fake{script: [][]reply{
		{{"a\n", nil, patch(0, 0)}}, {{"b\n", nil, patch(6, 5)}}, {{"c\n", nil, even}}, {{"d\n", nil, patch(1, 1)}}, {{marker, nil, patch(1, 1)}},
	}}
	result := model.answer()
	views := []image.Rectangle{whole, image.Rect(0, 0, 80, 40), image.Rect(120, 50, 200, 90), whole, image.Rect(20, 10, 100, 50), whole}
	same(t, "shown", each(model.calls, func(c call) image.Rectangle { return c.view }), views)
	same(t, "views", each(result.Steps, func(s Step) chat.Box { return s.View }), each(views[:5], geom.Of))
	same(t, "foci", each(result.Steps, func(s Step) chat.Box { return s.Focus }), each(views[1:], geom.Of))
	same(t, "explored", model.explored, []string{"a\n", "a\nb\n", "a\nb\nc\n", "a\nb\nc\nd\n"})
	taken, weighed := result.Crops()
	same(t, "crops", []int{taken, weighed}, []int{3, 4})
}

func TestTheSeedDecidesTheSamples(t *testing.T) {
	samples := func(seed uint64, temperatures ...float64) []Candidate {
		request := infer.Ask(question, photo)
		request.Seed = seed
		model := says(strings.Repeat("x/y|", 30) + done)
		return testkit.Must(model.answerTo(request, func(o *Options) { o.Temperatures = temperatures })).Steps[0].Candidates
	}
	same(t, "one seed", samples(1, 0.4, 0.7, 1), samples(1, 0.4, 0.7, 1))
	texts := each(slices.Concat(samples(1, 1), samples(2, 1)), func(c Candidate) string { return c.Text })
	same(t, "different samples of two seeds", len(slices.Compact(slices.Sorted(slices.Values(texts)))), 8)
	same(t, "at temperature 0", samples(1, 0), samples(2, 0))
}

func TestErrors(t *testing.T) {
	for phrase, request := range map[string]infer.Request{"has 0": infer.Ask(question), "question is empty": infer.Ask(" ", photo)} {
		_, err := says(done).answerTo(request)
		testkit.Mentions(t, err, "CoFFT", phrase)
	}
	for i := range 4 { // a step, its focus, the last step and the answer
		model := says("a\n")
		model.failAt = i + 1
		_, err := model.answerTo(infer.Ask(question, photo))
		same(t, "the session's error", errors.Is(err, errBroken), true)
	}
	damaged := &fake{script: [][]reply{{{"a", []float32{float32(math.Inf(-1))}, nil}}}}
	_, err := damaged.answerTo(infer.Ask(question, photo))
	testkit.Mentions(t, err, "not finite")
}

func TestTheAnswerThatAChainStates(t *testing.T) {
	for chain, want := range map[string]string{
		"Look.\nAnswer: B\nThat is all.":                   "B",
		"**Final Answer:** 5":                              "5",
		"Step 3: So the answer: **red**":                   "red",
		"### Final Answer:\n\\[\n\\boxed{5}\n\\]":          "\\[\n\\boxed{5}\n\\]",
		"Answer:\n- a cat\n- a dog":                        "- a cat\n- a dog",
		"Answer: A\nNo.\nAnswer: C":                        "C",
		"To find the answer: see the sign.\nIt says STOP.": "",
		"Look.\nAnswer:":                                   "",
	} {
		same(t, chain, statedAnswer(chain), want)
	}
	same(t, "the last call", says(marker, "\\[\n|5\n|more").answer().Answer, "\\[\n5")
}

func TestEachStepIsShownAndMayBeKept(t *testing.T) {
	var kept []Result
	var asShown []string
	var readers sync.WaitGroup
	spell := func(r Result) string {
		return fmt.Sprint(r, each(r.Steps, func(s Step) Gate { return *cmp.Or(s.Gate, &Gate{}) }))
	}
	request := infer.Ask(question, photo)
	request.OnStep = func(details any) {
		soFar := details.(Result)
		kept, asShown = append(kept, soFar), append(asShown, spell(soFar))
		readers.Go(func() { spell(soFar) }) // for the race detector
	}
	model := says("a\n", "b\n", marker, "B")
	model.question = patch(0, 0)
	result := testkit.Must(model.answerTo(request))
	readers.Wait()
	same(t, "partial results, after the run", each(kept, spell), asShown)
	same(t, "steps", each(kept, func(r Result) []Step { return r.Steps }), [][]Step{result.Steps[:1], result.Steps[:2], result.Steps})
	same(t, "the last one's ending", kept[2].Answer+string(kept[2].StopReason), "")
	same(t, "the model got OnStep", model.task.Request.OnStep != nil, false)
}
