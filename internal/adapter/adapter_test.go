package adapter

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestWhatIsWrittenReadsBack(t *testing.T) {
	for _, name := range []string{"adapter", "by-name", "per-layer", "anchored", "all-linear"} {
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
		"q_proj the rank 2.5":       {`"rank_pattern": {}`, `"rank_pattern": {"q_proj": 2.5}`},
		"q_proj has no value":       {`"alpha_pattern": {}`, `"alpha_pattern": {"q_proj": null}`},
		"layer_replication":         {`"layer_replication": null`, `"layer_replication": [[0, 1]]`},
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
	const vision, first, second = "model.vision.q_proj", "model.layers.0.q_proj", "model.layers.1.q_proj"
	modules := map[string]Kind{vision: Linear, first: Linear, second: Linear, "model.xq_proj": Linear, "lm_head": Outer, "model.norm": Norm}
	for config, want := range map[string][]string{
		`{"target_modules": ["q_proj", "lm_head"]}`:                           {"lm_head", first, second, vision},
		`{"target_modules": "^(?!.*vision).*\\.q_proj"}`:                      {first, second},
		`{"target_modules": "q_proj|lm_head"}`:                                {"lm_head"},
		`{"target_modules": "All-Linear", "exclude_modules": ["q_proj"]}`:     {"model.xq_proj"},
		`{"target_modules": ["q_proj"], "layers_to_transform": 0.0}`:          {first},
		`{"target_modules": ["q_proj"], "modules_to_save": ["model.layers"]}`: {vision},
	} {
		var a Adapter
		testkit.Check(a.Config.UnmarshalJSON([]byte(config)))
		testkit.Check(a.Resolve(modules, []Naming{nil}))
		maps.DeleteFunc(a.Layers, func(_ string, layer Layer) bool { return !layer.LoRA })
		if got := slices.Sorted(maps.Keys(a.Layers)); !slices.Equal(got, want) {
			t.Errorf("%s selects %v, want %v", config, got, want)
		}
	}
	broken := Adapter{Config: Config{Targets: Targets{Names: []string{"q_proj"}}, Alphas: Overrides{{"*q_proj", 2}}}}
	testkit.Mentions(t, broken.Resolve(modules, []Naming{nil}), "alpha_pattern")
}

func TestARawStateDictHoldsOneAdapter(t *testing.T) {
	dir := testkit.Copy(t, fixture.Parity("llava", "adapter"))
	value := func(b byte) safetensors.Entry {
		return safetensors.Entry{DType: "U8", Shape: []int{1}, Data: []byte{b}}
	}
	raw := map[string]safetensors.Entry{
		"q.lora_A.mine.weight": value(1), "q.base_layer.bias": value(2),
		"mlp.modules_to_save.mine.0.weight": value(3), "mlp.0.weight": value(3), "mlp.original_module.0.weight": value(4),
	}
	testkit.Check(safetensors.WriteFile(filepath.Join(dir, WeightsFile), raw, nil))
	a := testkit.Must(Read(dir))
	if diff := cmp.Diff(map[string]safetensors.Entry{"q" + Down: value(1), "q" + Bias: value(2), "mlp.0.weight": value(3)}, a.Weights); diff != "" {
		t.Error(diff)
	}
	testkit.Check(a.Write(dir))
	if _, ok := fixture.Tensors(filepath.Join(dir, WeightsFile))[peftPrefix+"q.base_layer.bias"]; !ok {
		t.Error("the weights under LoRA are not where PEFT reads them")
	}
	raw["q.lora_A.yours.weight"] = value(5)
	testkit.Check(safetensors.WriteFile(filepath.Join(dir, WeightsFile), raw, nil))
	_, err := Read(dir)
	testkit.Mentions(t, err, "more than one adapter", "mine", "yours")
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
