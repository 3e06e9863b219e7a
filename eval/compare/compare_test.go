package compare

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// runOf describes a run by its method and settings, as in "fast system=2", and its scores.
func runOf(setup, marks string) *Run {
	words := strings.Fields(setup)
	r := &Run{Dir: setup, benchmark: gqa, Result: eval.Result{Verdicts: verdictsOf(marks)}}
	r.Record = eval.Record{Version: eval.RecordVersion, Benchmark: gqa.Name, Method: words[0], Settings: map[string]string{}}
	for _, setting := range words[1:] {
		key, value, _ := strings.Cut(setting, "=")
		r.Record.Settings[key] = value
	}
	for _, v := range r.Result.Verdicts {
		r.predictions = append(r.predictions, eval.Prediction{ID: v.ID})
	}
	return r
}

func (r *Run) with(change func(i int, p *eval.Prediction)) *Run {
	for i := range r.predictions {
		change(i, &r.predictions[i])
	}
	return r
}

func (r *Run) of(weights, model string, adapters ...string) *Run {
	r.Record.Weights, r.Record.Model, r.Record.Adapters = weights, model, adapters
	return r
}

// saved writes a run's folder, with its predictions in two shards.
func saved(t *testing.T, r *Run) string {
	dir := filepath.Join(t.TempDir(), "run[1]")
	testkit.Check(os.Mkdir(dir, 0o777))
	testkit.Check(jsonfile.Write(filepath.Join(dir, eval.RecordFile), r.Record))
	testkit.Check(jsonfile.Write(filepath.Join(dir, eval.ScoreFile), r.Result))
	shards := [2][]byte{1: []byte("\ufeff")}
	for i, p := range slices.Backward(r.predictions) {
		shards[i%2] = append(append(shards[i%2], testkit.Must(json.Marshal(p))...), "\r\n"...)
	}
	testkit.Check(os.WriteFile(filepath.Join(dir, "predictions-0.jsonl"), append(shards[0], `{"id":"0","answer":"to`...), 0o666))
	testkit.Check(os.WriteFile(filepath.Join(dir, "predictions-1.jsonl"), shards[1], 0o666))
	return dir
}

func compared(t *testing.T, runs ...*Run) *Comparison { return testkit.Must(New(t.Context(), runs, 0)) }

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Error(diff)
	}
}

func TestThresholdsAreReplayed(t *testing.T) {
	timed := func(seconds ...float64) func(int, *eval.Prediction) {
		return func(i int, p *eval.Prediction) {
			p.Seconds, p.SlowProbability = seconds[i], new([]float64{0.8, 0.05, 0.5, 0.5}[i])
		}
	}
	c := compared(t,
		runOf("fast system=1", "0 1 1 0").with(timed(1, 1, 1, 1)), runOf("fast system=2", "1 0 1 1").with(timed(9, 5, 3, 7)),
		runOf("fast", "1 1 1 0"), runOf("fast threshold=0.6", "1 1 1 0"), runOf("fast without=seg", "1 1 1 0"), runOf("fast", "1 1 1 0").of("other", ""),
	)
	same(t, c.Columns[0].Sweeps, []Sweep{{One: c.Rows[0], Two: c.Rows[1], Actual: c.Rows[2:4], Points: []Point{
		{0, 1, 75, 6}, {0.05, 1, 75, 6}, // a probability that equals the threshold reaches it
		{0.1, 0.75, 100, 5}, {0.25, 0.75, 100, 5}, {0.5, 0.75, 100, 5},
		{0.75, 0.25, 75, 3}, {0.8, 0.25, 75, 3},
		{0.9, 0, 50, 1}, {1, 0, 50, 1},
	}}})
}

func TestASweepNeedsBothSystemsOfOnePipeline(t *testing.T) {
	for two, want := range map[*Run]int{
		runOf("fast threshold=0", "1"): 1, runOf("fast system=2 without=seg", "1"): 1,
		runOf("fast", "1"): 0, runOf("fast system=2 max-pixels=9", "1"): 0, runOf("fast system=2", "1").of("other", ""): 0, runOf("fast system=2", "1 1"): 0,
	} {
		if got := len(compared(t, runOf("fast system=1", "0"), two).Columns[0].Sweeps); got != want {
			t.Errorf("%s: got %d sweeps, want %d", two.Dir, got, want)
		}
	}
}

func TestEachSystemIsSetAgainstTheFirstRunOnItsQuestions(t *testing.T) {
	chosen := runOf("fast", "1 1 1 0 0").with(func(i int, p *eval.Prediction) {
		*p = []eval.Prediction{
			{ID: "0", System: 1, Seconds: 1, PromptTokens: 8}, {ID: "1", System: 2, Seconds: 4, GeneratedTokens: 6}, {ID: "2", System: 2, Seconds: 7, FLOPs: 12},
			{ID: "3", Error: "too long", Seconds: 50}, {},
		}[i]
	})
	e := compared(t, runOf("direct", "0 1 0 1 1"), chosen).Columns[0].Entries[1]
	same(t, e.Cost, Cost{4, 8.0 / 3, 2, 4})
	same(t, e.Systems, []Subset{{fast.One, 1, 0.2, Cost{1, 8, 0, 0}, new(100.0), new(0.0)}, {fast.Two, 2, 0.4, Cost{5.5, 0, 3, 6}, new(100.0), new(50.0)}})
}

func TestAblationsAreSetAgainstTheFullestRun(t *testing.T) {
	entries := compared(t,
		runOf("direct", "0 0 0 0"), runOf("fast without=Seg,clues", "1 0 0 0"), runOf("fast", "1 1 1 0"), runOf("fast system=1 without=seg", "0 0 0 0"),
	).Columns[0].Entries
	ablated := entries[1].Ablation
	same(t, []any{ablated.Without, ablated.From, ablated.Difference.Value, entries[1].Difference.Value}, []any{[]fast.Part{fast.Clues, fast.Seg}, "fast", -50.0, 25.0})
	same(t, []*Ablation{entries[0].Ablation, entries[2].Ablation, entries[3].Ablation}, []*Ablation{nil, {Without: []fast.Part{}, From: "fast"}, nil})
}

func TestRunsAreNamedByWhatDiffers(t *testing.T) {
	run := func(setup string) *Run { return runOf(setup, "1") }
	for want, runs := range map[string][]*Run{
		"direct | fast | fast, system 2":                        {run("direct").of("a", "m"), run("fast seed=1 system=auto").of("b", "m", "x"), run("fast seed=1 system=2").of("b", "/moved/m", "y")},
		"direct, small | fast, large":                           {run("direct").of("a", "org/small"), run("fast").of("b", "org/large", "x")},
		"direct | direct, one/adapter | direct, two/adapter":    {run("direct").of("a", "m"), run("direct").of("b", "m", "/runs/one/adapter"), run("direct").of("c", "m", "/runs/two/adapter")},
		"fast, weights 0123456 | fast, weights b":               {run("fast").of("0123456789", "m", "x"), run("fast").of("b", "m", "x")},
		"fast (fast without=a,b) | fast (fast without=[B,a,a])": {run("fast without=a,b"), run("fast without=[B,a,a]")},
	} {
		same(t, strings.Join(compared(t, runs...).Rows, " | "), want)
	}
	twins := []*Run{run("direct"), run("fast")}
	twins[0].Name, twins[1].Name = "ours", "ours"
	_, err := New(t.Context(), twins, 0)
	testkit.Mentions(t, err, "direct and fast", `both called "ours"`)
}

func TestOnlyRunsOnTheSameQuestionsArePaired(t *testing.T) {
	reworded, split := runOf("fast", "1 1"), runOf("fast", "1 1")
	reworded.Dir, reworded.Record.Questions, split.Record.Questions, split.Record.Source.Split = "reworded", "x", "y", "val"
	c := compared(t, runOf("direct", "1 0"), runOf("fast", "1"), reworded, split, runOf("fast", "1 1"))
	paired := map[string]bool{}
	for _, column := range c.Columns {
		paired[column.Title] = column.Entry("fast").Difference != nil
	}
	same(t, c.Rows, []string{"direct", "fast"})
	same(t, paired, map[string]bool{"GQA (as in direct)": true, "GQA (1 question)": false, "GQA (as in reworded)": false, "GQA val": false})
}

func TestMistakesThatAnotherRunAvoidedComeFirstWithTheirEvidence(t *testing.T) {
	ours := runOf("fast", "0000000 1 0 0").with(func(i int, p *eval.Prediction) {
		p.Evidence = []byte([]string{`{"evidence": {"missing": ["kite"]}}`, `{"cofft": {"reasoning": "so"}}`}[i%2])
	})
	column := compared(t, runOf("direct", "0000000 1 1 1"), testkit.Must(Open(t.Context(), saved(t, ours)))).Columns[0]
	sample, total, err := column.Mistakes(t.Context(), column.Entries[1], 3)
	testkit.Check(err)
	slices.SortFunc(sample[:2], func(a, b Mistake) int { return a.Place - b.Place })
	same(t, []int{total, len(sample), sample[0].Place, sample[1].Place}, []int{9, 3, 8, 9})
	same(t, [][]string{sample[0].RightIn, sample[2].RightIn, sample[0].FAST.Evidence.Missing, {sample[1].CoFFT.Reasoning}}, [][]string{{"direct"}, nil, {"kite"}, {"so"}})
}

func TestOpenSaysWhatIsWrongWithAFolder(t *testing.T) {
	for _, test := range []struct{ file, old, replacement, want string }{
		{eval.RecordFile, "", "", "has no run.json"},
		{eval.ScoreFile, "", "", "unfinished"},
		{"predictions-1.jsonl", "", "", "is of 2 answers, but predictions*.jsonl hold 1"},
		{"predictions-1.jsonl", `"seconds":0`, `"seconds":"x"`, "predictions-1.jsonl: record 1"},
		{eval.RecordFile, `"format_version": 1`, `"format_version": 2`, "format version 2"},
		{eval.RecordFile, "gqa", "gka", `run.json: unknown benchmark "gka"`},
		{eval.ScoreFile, "verdicts", "other", "no verdicts"},
	} {
		dir := saved(t, runOf("direct", "1 0"))
		if path := filepath.Join(dir, test.file); test.old == "" {
			testkit.Check(os.Remove(path))
		} else {
			testkit.Replace(path, test.old, test.replacement)
		}
		_, err := Open(t.Context(), dir)
		testkit.Mentions(t, err, dir, test.want)
	}
}
