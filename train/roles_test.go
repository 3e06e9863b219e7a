package train

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestAlignTrainsTheProjectorAndResamplerAndSwitchGoesOnFromThem(t *testing.T) {
	c := referenceRun(t, "llava")
	c.Recipe = recipeFor(Align, 0)
	c.MaxLength, c.Steps, c.LR, c.ProjectorLR = 512, 1, 1e-9, 1e-9
	testkit.Must(Run(t.Context(), c, nil))
	before, resamplerBefore := trainedWeights(c), ownWeights(c)
	c.Out, c.Steps, c.BatchSize, c.LR, c.ProjectorLR = t.TempDir(), 20, 18, 1e-2, 1e-2
	aligned := testkit.Must(Run(t.Context(), c, nil)).Adapter
	if losses, _ := readLosses(c); losses[19] > losses[0]-0.2 {
		t.Errorf("the losses are %v", losses)
	}
	projector, resampler := trainedWeights(c), ownWeights(c)
	for name, weight := range projector {
		if moved := !slices.Equal(weight, before[name]); moved == adapter.IsLoRA(name) {
			t.Errorf("%s moved: %v", name, moved)
		}
	}
	for name, weight := range resampler {
		if difference := weight[0] - resamplerBefore[name][0]; max(difference, -difference) < 1e-6 {
			t.Errorf("%s did not move", name)
		}
	}

	c.Recipe = recipeFor(Switch, 0)
	c.Out, c.InitAdapter, c.MaxLength, c.Steps, c.ProjectorLR = t.TempDir(), aligned, 512, 2, 0
	next := testkit.Must(adapter.Read(testkit.Must(Run(t.Context(), c, nil)).Adapter))
	const layer = "base_model.model.model.multi_modal_projector.linear_1.weight"
	testkit.Near(t, "projector", trainedWeights(c)[layer], projector[layer], 0)
	testkit.Near(t, "resampler", ownWeights(c)["fovea.resampler.latents"], resampler["fovea.resampler.latents"], 0)
	if next.Config.Rank != 16 || next.Manifest.Resampler.Tokens != 32 {
		t.Errorf("saved %+v and %+v", next.Config, next.Manifest)
	}

	c.Out, c.Role = t.TempDir(), Proposal
	if saved := testkit.Must(adapter.Read(testkit.Must(Run(t.Context(), c, nil)).Adapter)); saved.Manifest.Resampler != nil {
		t.Error("a proposal adapter keeps the resampler")
	}
	c.Out, c.Role, c.Resampler, c.InitAdapter = t.TempDir(), Align, true, fixture.Parity("llava", "adapter")
	_, err := Run(t.Context(), c, nil)
	testkit.Mentions(t, err, "align keeps frozen")
}

// Rows that differ only in a close-up's pixels have equal tokens, and must part there all the same.
func TestRowsWithCloseUpsShareJustWhatTheySeeAlike(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		c := referenceRun(t, family)
		c.Resampler = family == "llava"
		tr := started(t, c)
		wide, whole := tr.corpus.train[0].photos[0], geom.Sized(0, 0, 53, 31)
		tr.corpus.train = tr.corpus.train[:2]
		for i, box := range []geom.Box{geom.Sized(2, 3, 20, 10), geom.Sized(2, 3, 20, 10), geom.Sized(30, 9, 12, 20)} {
			asked := protocol.AskWithEvidence([]string{"Red?", "Blue?", "Red?"}[i], whole, []protocol.Finding{{Name: "cat", Box: &box}})
			s := &sample{messages: []chat.Message{asked, chat.Reply("Yes.")}, photos: []*photo{wide, wide}}
			testkit.Check(s.check(tr.variant, c.MaxLength))
			tr.corpus.train = append(tr.corpus.train, s)
		}
		tolerance := 1e-6
		if family == "qwen" || family == "internvl" { // their gradients pass 1, where float32's own step is 1e-7 or more
			tolerance = 1e-5
		}
		checkSharing(t, tr, tolerance)
	})
}

func TestAReleasedRunResumesToTheSameAdapter(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	c := testkit.Must(Defaults(t.Context(), Switch, fixture.Model("smolvlm"), nil))
	stopped := testkit.Copy(t, fixture.Released("v1", "run"))
	testkit.Check(c.ReadFile(filepath.Join(stopped, configFile)))
	c.Model, c.Data, c.Out, c.DType = fixture.Model("smolvlm"), []string{fixture.Released("v1", "data")}, stopped, "float32"
	c.Device = "cpu" // as it was
	want := trainedWeights(c)
	testkit.Check(os.RemoveAll(filepath.Join(stopped, adapterDir)))

	var log strings.Builder
	testkit.Must(Run(t.Context(), c, &log))
	if !strings.Contains(log.String(), "Resuming after step 3") || len(readMetrics(c)) != 6 {
		t.Errorf("the log is %q", log.String())
	}
	for name, got := range trainedWeights(c) {
		testkit.Near(t, name, got, want[name], 1e-5)
	}
}

func TestThePapersRecipesAreTheDefaultsFor7B(t *testing.T) {
	for role, want := range map[Role][]float64{
		Switch:   {128, 0.05, 2e-4, 2e-5, 128, 0, 0.03, 0.999},
		Proposal: {128, 0.05, 2e-4, 2e-5, 128, 0, 0.03, 0.999},
		Seg:      {128, 0.05, 3e-4, 0, 128, 10_000, 0.01, 0.95},
		Align:    {128, 0, 1e-3, 1e-3, 256, 0, 0.03, 0.999},
	} {
		r := recipeFor(role, 6_476_005_376)
		got := []float64{float64(r.Rank), r.Dropout, r.LR, r.ProjectorLR, float64(r.BatchSize), float64(r.Steps), r.Warmup, r.Beta2}
		testkit.Near(t, string(role), append(got, r.ClipNorm, r.WeightDecay), append(want, 1, 0), 0)

		shipped := Config{Recipe: r}
		testkit.Check(shipped.ReadFile(filepath.Join("..", "recipes", string(role)+".yaml")))
		if r.Alpha = 256; role != Align && shipped.Recipe != r || role == Align && shipped.Recipe != recipeFor(role, 7e9) {
			t.Errorf("the shipped %s recipe is %+v", role, shipped.Recipe)
		}
	}
}

func TestLaterSettingsWinOverWhatEarlierOnesImply(t *testing.T) {
	seg, align := Config{Recipe: recipeFor(Seg, 7e9)}, Config{Recipe: recipeFor(Align, 7e9)}
	testkit.Check(seg.Override(map[string]any{"epochs": 2}))
	testkit.Check(align.Override(map[string]any{"lr": 0.5}))
	followed := align.ProjectorLR
	testkit.Check(align.Override(map[string]any{"projector_lr": 0.25}))
	testkit.Check(align.Override(map[string]any{"lr": 0.125}))
	testkit.Near(t, "settings", []float64{float64(seg.Steps), followed, align.ProjectorLR}, []float64{0, 0.5, 0.25}, 0)
}

func TestEvidenceThatIsTooLongLosesCloseUpsAndKeepsBoxes(t *testing.T) {
	tr := started(t, referenceRun(t, "llava"))
	found := protocol.Finding{Name: "cat", Box: new(geom.Sized(2, 3, 20, 10))}
	check := func(maxLength int) (*sample, int) {
		asked := protocol.AskWithEvidence("Red?", geom.Sized(0, 0, 53, 31), []protocol.Finding{found, found, found})
		s := &sample{kind: dataset.Evidence, messages: []chat.Message{asked, chat.Reply("Yes.")}, photos: slices.Repeat(tr.corpus.train[0].photos, 4)}
		testkit.Check(s.check(tr.variant, maxLength))
		return s, len(testkit.Must(tr.variant.Prompts.Training(s.layout(tr.variant, 2))).IDs)
	}
	_, whole := check(1000)
	if s, _ := check(whole - 1); len(s.views) != 3 || strings.Count(s.messages[0].Text(), "cat at location [") != 1 {
		t.Errorf("%d views are left, in %q", len(s.views), s.messages[0].Text())
	}
}

func TestFineTuningLeavesRoomForAnImageInDetail(t *testing.T) {
	dir := testkit.Copy(t, fixture.Model("internvl"))
	testkit.Replace(filepath.Join(dir, "config.json"), `"max_position_embeddings": 512`, `"max_position_embeddings": 9000`)
	for role, want := range map[Role]int{SFT: 2048 + 7*4, Switch: 2048} {
		if got := testkit.Must(Defaults(t.Context(), role, dir, nil)).MaxLength; got != want {
			t.Errorf("%s: max_length is %d, want %d", role, got, want)
		}
	}
}
