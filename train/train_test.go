package train

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// importChat makes a dataset of the conversations and images in a folder like the reference's.
func importChat(t *testing.T, dir string, edit func(*dataset.Options)) string {
	options := dataset.Options{
		Sources: []source.Spec{{Format: "llava", Path: filepath.Join(dir, "chat.jsonl")}},
		Images:  dir,
		Out:     filepath.Join(t.TempDir(), "data"),
	}
	if edit != nil {
		edit(&options)
	}
	return testkit.Must(dataset.Import(t.Context(), options)).Dir
}

// referenceRun returns the settings of the run that PEFT made.
func referenceRun(t *testing.T, family string) Config {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	c := testkit.Must(Defaults(t.Context(), SFT, fixture.Model(family), nil))
	c.Data, c.Out, c.DType = []string{importChat(t, fixture.Parity(), nil)}, t.TempDir(), "float32"
	c.InitAdapter, c.Shuffle = fixture.Parity(family, "adapter"), false
	c.Steps, c.BatchSize, c.LR, c.ProjectorLR, c.WeightDecay, c.Warmup = 10, 4, 3e-3, 1e-3, 0.1, 0.2
	return c
}

func readMetrics(c Config) (lines []metrics) {
	for line := range bytes.Lines(testkit.Must(os.ReadFile(filepath.Join(c.Out, metricsFile)))) {
		lines = append(lines, metrics{})
		testkit.Check(json.Unmarshal(line, &lines[len(lines)-1]))
	}
	return lines
}

func readLosses(c Config) (losses, norms []float64) {
	for _, line := range readMetrics(c) {
		losses, norms = append(losses, *line.Loss), append(norms, *line.GradNorm)
	}
	return losses, norms
}

func trainedWeights(c Config) map[string][]float32 {
	return fixture.Floats(filepath.Join(c.Out, adapterDir, "adapter_model.safetensors"))
}

func TestTenStepsMatchPEFT(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		c, want := referenceRun(t, family), fixture.Read(family)
		wantWeights := fixture.Floats(fixture.Parity(family, "trained.safetensors"))
		// The first run fills the feature cache, the second reads it, and the third accumulates row by row.
		for _, microBatchTokens := range []int{0, 0, 1} {
			c.Out, c.MicroBatchTokens = t.TempDir(), microBatchTokens
			testkit.Must(Run(t.Context(), c, nil))
			losses, norms := readLosses(c)
			testkit.Near(t, "losses", losses, want.Losses, fixture.Tolerance)
			testkit.Near(t, "gradient norms", norms, want.GradNorms, fixture.Tolerance)
			got := trainedWeights(c)
			for name := range wantWeights {
				testkit.Near(t, name, got[name], wantWeights[name], fixture.Tolerance)
			}
			if len(got) != len(wantWeights) {
				t.Errorf("saved %d tensors, and PEFT %d", len(got), len(wantWeights))
			}
		}
	})
}

func TestSixteenBitTrainingFollowsFloat32(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		for dtype, tolerance := range map[string]float64{"bfloat16": 0.05, "float16": 0.01} {
			c := referenceRun(t, family)
			c.DType = dtype
			testkit.Must(Run(t.Context(), c, nil))
			losses, _ := readLosses(c)
			testkit.Near(t, dtype, losses, fixture.Read(family).Losses, tolerance)
		}
	})
}

// started returns a trainer that is ready for step 1.
func started(t *testing.T, c Config) *trainer {
	tr := &trainer{Config: c, log: t.Output()}
	t.Cleanup(tr.close)
	testkit.Check(tr.open(t.Context()))
	testkit.Check(tr.start(t.Context()))
	t.Cleanup(func() { tr.stopWatching(nil) })
	return tr
}

func TestSharedPrefixesGiveTheGradientsOfSeparateRows(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) { checkSharing(t, started(t, referenceRun(t, family)), 1e-6) })
}

// gradients returns those of all the rows, and the tokens that they took in batches of some size.
func gradients(t *testing.T, tr *trainer, batchSize int) (all []float32, tokens int) {
	for p, err := range tr.load(slices.Chunk(tr.corpus.train, batchSize), alone) {
		tokens += len(p.input.IDs)
		testkit.Check(tr.onDevice(t.Context(), err, func() { tr.accumulate(p, count(tr.corpus.train), 1) }))
	}
	testkit.Check(tr.model.Device.Run(func() {
		for _, g := range tr.optimizer.groups {
			all = append(all, g.grads.Floats()...)
		}
		tr.optimizer.clearGradients()
	}))
	return all, tokens
}

func checkSharing(t *testing.T, tr *trainer, tolerance float64) {
	separate, separateTokens := gradients(t, tr, 1)
	shared, sharedTokens := gradients(t, tr, len(tr.corpus.train))
	testkit.Near(t, "gradients", shared, separate, tolerance)
	if slices.Max(separate) < 1e-2 || sharedTokens > separateTokens*2/3 {
		t.Errorf("the largest gradient is %v, and sharing left %d of %d tokens", slices.Max(separate), sharedTokens, separateTokens)
	}
}

func TestANewAdapterLearnsWhenToRefuse(t *testing.T) {
	// The val split asks what the train split does, about a copy of each image with other bytes.
	copied := testkit.Copy(t, fixture.Parity())
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(copied, "*.png"))) {
		testkit.Check(os.WriteFile(path, append(testkit.Must(os.ReadFile(path)), 0), 0o666))
	}
	c := referenceRun(t, "smolvlm")
	c.Data = append(c.Data, importChat(t, copied, func(o *dataset.Options) { o.ValShare, o.EmbedImages = 1, true }))
	c.Role, c.InitAdapter, c.Shuffle, c.SplitImages = Switch, "", true, false
	c.Steps, c.BatchSize, c.LR, c.ValidateEvery = 120, 10, 2e-2, 100

	result := testkit.Must(Run(t.Context(), c, nil))
	losses, _ := readLosses(c)
	if v := result.Validation; v.Rows != 10 || v.Loss > losses[0]/2 || *v.Switch != (SwitchScores{1, 1, 1, 1}) {
		t.Errorf("from a loss of %v, got %v", losses[0], v)
	}
	if lines := bytes.Count(testkit.Must(os.ReadFile(filepath.Join(c.Out, validationFile))), []byte("\n")); lines != 2 {
		t.Errorf("%d validations were recorded", lines)
	}
	saved := testkit.Must(adapter.Read(result.Adapter))
	if m := saved.Manifest; m.Role != "switch" || m.SplitImages || m.Base.Name != c.Model || saved.Config.Scale() != 2 {
		t.Errorf("saved %+v and %+v", m, saved.Config)
	}
}

func TestSwitchScores(t *testing.T) {
	var tally refusalTally
	for count, outcome := range map[int][2]bool{3: {true, true}, 2: {true, false}, 1: {false, true}, 4: {false, false}} {
		for range count {
			tally.add(outcome[0], outcome[1])
		}
	}
	if got, want := *tally.scores(), (SwitchScores{Precision: 0.75, Recall: 0.6, F1: 6.0 / 9, Accuracy: 0.7}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// stopAfter is a context that ends once a run has recorded some steps.
type stopAfter struct {
	context.Context
	run   Config
	steps int
}

func (s stopAfter) Err() error {
	if data, _ := os.ReadFile(filepath.Join(s.run.Out, metricsFile)); bytes.Count(data, []byte("\n")) >= s.steps {
		return context.Canceled
	}
	return nil
}

func TestAResumedRunIsTheSameRun(t *testing.T) {
	whole := referenceRun(t, "llava")
	whole.Device, whole.InitAdapter, whole.Shuffle, whole.Dropout, whole.SaveEvery = "cpu", "", true, 0.2, 2
	testkit.Must(Run(t.Context(), whole, nil))

	pieces := whole
	pieces.Out = t.TempDir()
	for _, steps := range []int{3, 7} {
		if _, err := Run(stopAfter{t.Context(), pieces, steps}, pieces, nil); !errors.Is(err, context.Canceled) {
			t.Fatalf("stopping after step %d gave %v", steps, err)
		}
	}
	// As after a kill: the last checkpoint was never renamed into place, and the metrics have run ahead.
	checkpoints := filepath.Join(pieces.Out, checkpointsDir)
	testkit.Check(os.Rename(filepath.Join(checkpoints, "step-000000007"), filepath.Join(checkpoints, ".step-000000007.tmp-ABCDEFGH")))
	var log strings.Builder
	testkit.Must(Run(t.Context(), pieces, &log))

	if !strings.Contains(log.String(), "Resuming after step 6") {
		t.Errorf("the log is %q", log.String())
	}
	if diff := cmp.Diff(readMetrics(whole), readMetrics(pieces), cmpopts.IgnoreFields(metrics{}, "Seconds", "MemoryGB", "Time")); diff != "" {
		t.Error(diff)
	}
	if !cmp.Equal(trainedWeights(whole), trainedWeights(pieces)) {
		t.Error("the weights differ")
	}
	if kept := testkit.Must(os.ReadDir(checkpoints)); len(kept) != keptCheckpoints {
		t.Errorf("kept %v", kept)
	}

}

func TestTheSeedDecidesTheDropout(t *testing.T) {
	a := referenceRun(t, "llava") // in a fixed order, from fixed weights
	a.Steps, a.Dropout = 2, 0.2
	b := a
	b.Out, b.Seed = t.TempDir(), 1
	testkit.Must(Run(t.Context(), a, nil))
	testkit.Must(Run(t.Context(), b, nil))
	if cmp.Equal(trainedWeights(a), trainedWeights(b)) {
		t.Error("two seeds give the same weights")
	}
}

func TestADamagedCheckpointIsNeverResumedFrom(t *testing.T) {
	c := referenceRun(t, "llava")
	c.SaveEvery = 4
	testkit.Must(Run(t.Context(), c, nil))
	damage := func(step string) {
		testkit.Check(os.RemoveAll(filepath.Join(c.Out, adapterDir)))
		path := filepath.Join(c.Out, checkpointsDir, step, optimizerFile)
		data := testkit.Must(os.ReadFile(path))
		data[len(data)-1] ^= 1
		testkit.Check(os.WriteFile(path, data, 0o666))
	}

	damage("step-000000008")
	var log strings.Builder
	testkit.Must(Run(t.Context(), c, &log))
	if !strings.Contains(log.String(), "Resuming after step 4") {
		t.Errorf("the log is %q", log.String())
	}
	damage("step-000000004")
	damage("step-000000008")
	_, err := Run(t.Context(), c, nil)
	testkit.Mentions(t, err, "every checkpoint is damaged")
}

func TestADivergedRunLeavesNoAdapter(t *testing.T) {
	c := referenceRun(t, "llava")
	c.DType, c.LR, c.ProjectorLR, c.Steps, c.BatchSize = "float16", 1, 1, 30, 2
	c.InitAdapter, c.Alpha = "", 1e4
	if _, err := Run(t.Context(), c, nil); !errors.Is(err, errDiverged) {
		t.Errorf("got %v", err)
	}
	if run := (&runDir{dir: c.Out}); run.has(adapterDir) || run.has(checkpointsDir) {
		t.Error("the weights were saved")
	}
}

func TestAFolderServesOneRun(t *testing.T) {
	c := referenceRun(t, "llava")
	running := started(t, c)
	_, err := Run(t.Context(), c, nil)
	testkit.Mentions(t, err, "another process")
	running.run.close()

	testkit.Must(Run(t.Context(), c, nil))
	before := trainedWeights(c)
	changed := c
	changed.LR, changed.Data = 1e-3, append(slices.Clone(c.Data), c.Data...)
	_, err = Run(t.Context(), changed, nil)
	testkit.Mentions(t, err, "lr was 0.003, and is now 0.001", "data_digest was")
	testkit.Must(Run(t.Context(), c, nil))
	if len(readMetrics(c)) != c.Steps || !cmp.Equal(before, trainedWeights(c)) {
		t.Error("a finished run was changed")
	}

	c.Out = c.Data[0]
	_, err = Run(t.Context(), c, nil)
	testkit.Mentions(t, err, "is not a run")
}

func TestBadRowsAreAllNamedBeforeStepOne(t *testing.T) {
	images := testkit.Copy(t, fixture.Parity())
	testkit.Replace(filepath.Join(images, "chat.jsonl"), "A yellow bird.", strings.Repeat("A yellow bird. ", 200))
	c := referenceRun(t, "llava")
	c.Data, c.Out = []string{importChat(t, images, nil)}, filepath.Join(t.TempDir(), "run")
	testkit.Check(os.Remove(filepath.Join(images, "tall.png")))
	testkit.Check(os.Truncate(filepath.Join(images, "square.png"), 100))

	_, err := Run(t.Context(), c, nil)
	testkit.Mentions(t, err, "7 of 10 rows", c.Data[0], "tall.png: no such file", "square.png: corrupt image", "max_length is 512", "--images")
	if _, err := os.Stat(c.Out); err == nil {
		t.Error("the run's folder was made")
	}

	c.SkipInvalid, c.Steps = true, 0
	testkit.Must(Run(t.Context(), c, nil))
	if lines := readMetrics(c); len(lines) != 1 || lines[0].Samples != 3 {
		t.Errorf("one epoch of the good rows gave %+v", lines)
	}

	c.Out, c.Images = t.TempDir(), fixture.Parity()
	testkit.Must(Run(t.Context(), c, nil))
	if lines := readMetrics(c); lines[len(lines)-1].Samples != 9 {
		t.Errorf("with the images found again, got %+v", lines)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for phrase, spoil := range map[string]func(*Config){
		"batch_size is 0":   func(c *Config) { c.BatchSize = 0 },
		"lr is NaN":         func(c *Config) { c.LR = math.NaN() },
		"context holds 512": func(c *Config) { c.MaxLength = 513 },
		"does not fit":      func(c *Config) { c.InitAdapter = fixture.Parity("smolvlm", "adapter") },
		"keeps frozen":      func(c *Config) { c.InitAdapter = fixture.Parity("llava", "by-name") },
		"no rows to train on": func(c *Config) {
			c.Data[0] = importChat(t, fixture.Parity(), func(o *dataset.Options) { o.ValShare = 1 })
		},
	} {
		c := referenceRun(t, "llava")
		spoil(&c)
		_, err := Run(t.Context(), c, nil)
		testkit.Mentions(t, err, phrase)
	}
}

func TestALossThatIsNotFiniteNeverReachesTheWeights(t *testing.T) {
	tr := started(t, referenceRun(t, "llava"))
	var before []float32
	lora, projector := tr.optimizer.groups[0], tr.optimizer.groups[1]
	testkit.Check(tr.model.Device.Run(func() {
		before = lora.weights.Floats()
		projector.weights.CopyFrom(projector.weights.Scale(math.Inf(1)))
	}))
	testkit.Mentions(t, tr.train(t.Context()), "step 3", "not finite", fmt.Sprint(tr.corpus.train[8]))
	testkit.Check(tr.model.Device.Run(func() { testkit.Near(t, "weights", lora.weights.Floats(), before, 0) }))
	if lines := readMetrics(tr.Config); len(lines) != 2 || lines[1].Loss != nil {
		t.Errorf("recorded %+v", lines)
	}
}
