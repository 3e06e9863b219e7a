package adapter

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestWhatIsWrittenReadsBack(t *testing.T) {
	for _, name := range []string{"adapter", "by-name"} {
		want := testkit.Must(Read(fixture.Parity("llava", name)))
		want.Dir = t.TempDir()
		want.Manifest = &Manifest{Version: FormatVersion, Role: "switch", Base: Base{"a/b", "00"}, SplitImages: true}
		testkit.Check(want.Write(want.Dir))
		if diff := cmp.Diff(want, testkit.Must(Read(want.Dir))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestScale(t *testing.T) {
	plain, stabilized := Config{Rank: 4, Alpha: 12}, Config{Rank: 2, Alpha: 3, RankStabilized: true}
	testkit.Near(t, "scales", []float64{plain.Scale(), stabilized.Scale()}, []float64{3, 3 / math.Sqrt2}, 1e-12)
}

func TestSettingsThatChangeTheMathsAreRefused(t *testing.T) {
	for phrase, edit := range map[string][2]string{
		"use_dora = true":           {`"use_dora": false`, `"use_dora": true`},
		"rank_pattern":              {`"rank_pattern": {}`, `"rank_pattern": {"q_proj": 2}`},
		"layers_to_transform = 0":   {`"layers_to_transform": null`, `"layers_to_transform": 0`},
		"bias = all":                {`"bias": "none"`, `"bias": "all"`},
		"init_lora_weights = pissa": {`"init_lora_weights": true`, `"init_lora_weights": "pissa"`},
		"peft_type = IA3":           {`"LORA"`, `"IA3"`},
		"use_next_years_idea":       {`{`, `{"use_next_years_idea": true,`},
		"r must be":                 {`"r": 4`, `"r": 0`},
	} {
		dir := testkit.Copy(t, fixture.Parity("llava", "adapter"))
		testkit.Replace(filepath.Join(dir, configFile), edit[0], edit[1])
		_, err := Read(dir)
		testkit.Mentions(t, err, configFile, phrase)
	}
}

func TestANewerManifestIsRefused(t *testing.T) {
	dir := testkit.Copy(t, fixture.Parity("llava", "adapter"))
	testkit.Check(jsonfile.Write(filepath.Join(dir, manifestFile), Manifest{Version: FormatVersion + 1}))
	_, err := Read(dir)
	testkit.Mentions(t, err, "newer Fovea")
}

func TestTargets(t *testing.T) {
	paths := []string{"model.vision.q_proj", "model.text.q_proj", "model.text.xq_proj", "lm_head"}
	for _, c := range []struct {
		targets Targets
		want    []string
	}{
		{Targets{Names: []string{"q_proj", "lm_head"}}, []string{"model.vision.q_proj", "model.text.q_proj", "lm_head"}},
		{Targets{Pattern: `^(?!.*vision).*\.q_proj`}, []string{"model.text.q_proj"}},
		{Targets{Pattern: `q_proj|lm_head`}, []string{"lm_head"}},
	} {
		if got := testkit.Must(c.targets.Select(paths)); !slices.Equal(got, c.want) {
			t.Errorf("%+v selects %v, want %v", c.targets, got, c.want)
		}
	}
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"runs/a/adapter", "runs/b", "runs/.staged", "runs/a/checkpoints/step-1"} {
		testkit.Check(os.MkdirAll(dir, 0o777))
		testkit.Check(os.WriteFile(filepath.Join(dir, configFile), nil, 0o666))
	}
	for path, want := range map[string][]string{
		"runs":   {"runs/a/adapter", "runs/b"},
		"runs/a": {"runs/a/adapter"},
		"runs/b": {"runs/b"},
	} {
		if got := testkit.Must(Find(path)); !slices.Equal(got, want) {
			t.Errorf("Find(%s) = %v, want %v", path, got, want)
		}
	}
	_, err := Find(t.TempDir())
	testkit.Mentions(t, err, "holds no adapter")
}
