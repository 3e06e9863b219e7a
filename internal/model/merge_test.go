package model

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// merged returns the loaded result of a merge, in several shards.
func merged(t *testing.T, o MergeOptions) (*Model, Merged) {
	o.Out, o.shardBytes = filepath.Join(t.TempDir(), "merged"), 100_000
	report := testkit.Must(Merge(t.Context(), o, nil))
	return loaded(opened(t, o.Out)), report
}

func TestMergedModelsGivePEFTsLogits(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		base, references := opened(t, fixture.Model(family)), fixture.Floats(fixture.Parity(family, "patterns.safetensors"))
		maps.Copy(references, fixture.Floats(fixture.Parity(family, "logits.safetensors")))
		delete(references, "base")
		for name, want := range references {
			m, report := merged(t, MergeOptions{Adapter: fixture.Parity(family, name), Model: base.dir, DType: "float32"})
			wantLogits(t, name, m.Base(), want)
			if diff := cmp.Diff(slices.Sorted(maps.Keys(base.tensors)), slices.Sorted(maps.Keys(m.tensors))); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			if report.MostLost != 0 || !strings.Contains(string(m.config), `"dtype": "float32"`) {
				t.Errorf("%s: got %+v and %s", name, report, m.config)
			}
		}
	})
}

func floatsOf(m *Model, stored tensor.Stored, through tensor.DType) (values []float32) {
	testkit.Check(m.Device.Run(func() { values = m.Device.Load(stored, through).Floats() }))
	return values
}

func TestAMergeRoundsOnceAndSaysWhatItLost(t *testing.T) {
	base := opened(t, fixture.Model("qwen"))
	o := MergeOptions{Adapter: fixture.Parity("qwen", "adapter"), Model: base.dir}
	m, report := merged(t, o)
	o.DType = "float32"
	exact, _ := merged(t, o)
	var lost, update float64
	for name, stored := range m.tensors {
		got, want := floatsOf(m, stored, tensor.Float32), floatsOf(m, exact.tensors[name], tensor.Float32)
		if testkit.Near(t, name, got, floatsOf(m, exact.tensors[name], tensor.BFloat16), 0); stored.DType != "BF16" {
			t.Errorf("%s is in %s", name, stored.DType)
		}
		for i, before := range floatsOf(m, base.tensors[name], tensor.Float32) {
			lost, update = lost+math.Pow(float64(got[i]-want[i]), 2), update+math.Pow(float64(want[i]-before), 2)
		}
	}
	testkit.Near(t, "share lost", []float64{report.Lost}, []float64{math.Sqrt(lost / update)}, 1e-6)
}

func TestATensorIsMergedAcrossBlocks(t *testing.T) {
	const rows, width, layer = 1100, 1000, "wide"
	random := rand.New(rand.NewPCG(1, 2))
	base, down, up := nn.FreshMatrix(random, width, rows), nn.FreshMatrix(random, width, 1), nn.FreshMatrix(random, 1, rows)
	m := loaded(opened(t, fixture.Model("smolvlm")))
	g := merger{Variant: &Variant{Model: m, adapter: &adapter.Adapter{
		Weights: map[string]tensor.Stored{layer + adapter.Down: down, layer + adapter.Up: up},
		Layers:  map[string]adapter.Layer{layer: {Size: adapter.Size{Scale: 2}}},
	}}}
	want, a, b := floatsOf(m, base, tensor.Float32), floatsOf(m, down, tensor.Float32), floatsOf(m, up, tensor.Float32)
	for _, name := range []string{"unchanged", layer} {
		got := testkit.Must(g.merge(name+adapter.Weight, base, tensor.Float32, make([]byte, len(base.Data))))
		testkit.Near(t, name, floatsOf(m, got, tensor.Float32), want, 1e-6)
		for i := range want {
			want[i] += 2 * b[i/width] * a[i%width]
		}
	}
}

func TestATiedHeadIsUntiedOnlyIfItChanges(t *testing.T) {
	const head, tied = "language_model.lm_head.weight", `"tie_word_embeddings": true`
	dir := rewritten(t, "llava", func(tensors map[string]tensor.Stored) { delete(tensors, head) })
	for range 2 {
		testkit.Replace(filepath.Join(dir, "config.json"), `"tie_word_embeddings": false`, tied)
	}
	base := loaded(opened(t, dir))
	for name, changesHead := range map[string]bool{"adapter": false, "lookahead": true, "anchored": true} {
		m, _ := merged(t, MergeOptions{Adapter: fixture.Parity("llava", name), Model: dir, DType: "float32"})
		wantLogits(t, name, m.Base(), lastLogits(adapted(t, base, fixture.Parity("llava", name))))
		if _, has := m.tensors[head]; has != changesHead || strings.Contains(string(m.config), tied) == changesHead {
			t.Errorf("%s: has a head: %v, with %s", name, has, m.config)
		}
	}
}

func TestAMergedModelSeesOneTileIfItsAdapterDid(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		base := loaded(opened(t, fixture.Model(family)))
		base.Preprocessor.Split = false
		dir := saved(t, base, fixture.Parity(family, "adapter"), func(a *adapter.Adapter) { base.Stamp(a, "switch") })
		m, _ := merged(t, MergeOptions{Adapter: dir, DType: "float32"})
		wantLogits(t, "logits", m.Base(), lastLogits(adapted(t, base, dir)))
	})
}

func TestAnAdapterIsNeverAppliedTwice(t *testing.T) {
	base, first := opened(t, fixture.Model("llava")), fixture.Parity("llava", "adapter")
	once, _ := merged(t, MergeOptions{Adapter: first, Model: base.dir})
	both, _ := merged(t, MergeOptions{Adapter: fixture.Parity("llava", "by-name"), Model: once.dir})
	stamped := saved(t, base, first, func(a *adapter.Adapter) { base.Stamp(a, "sft") })
	for _, same := range []string{first, stamped, fixture.Model("llava-original-lora")} {
		_, err := Merge(t.Context(), MergeOptions{Adapter: same, Model: once.dir, Out: t.TempDir()}, nil)
		testkit.Mentions(t, err, "already merged")
		_, err = both.Fit(t.Context(), testkit.Must(adapter.Read(same)), "", nil)
		testkit.Mentions(t, err, "already merged")
	}
}

func TestAMergedProjectorCanBeAlignedAgain(t *testing.T) {
	m := opened(t, fixture.Model("llava"))
	for _, first := range []string{"adapter", "per-layer"} {
		dir := saved(t, m, fixture.Parity("llava", first), func(a *adapter.Adapter) {
			m.SetNoLoRA(a)
			m.Stamp(a, "align")
		})
		m, _ = merged(t, MergeOptions{Adapter: dir})
		next := &adapter.Adapter{Weights: map[string]tensor.Stored{}}
		m.Stamp(next, "align")
		m.SetNoLoRA(next)
		m.AddProjector(next)
		testkit.Must(m.Fit(t.Context(), next, "", nil))
	}
}

func TestRefusedMergesLeaveNothingBehind(t *testing.T) {
	base, dir, parent := opened(t, fixture.Model("llava")), fixture.Parity("llava", "adapter"), t.TempDir()
	edited := func(edit func(*adapter.Adapter)) string {
		return saved(t, base, dir, func(a *adapter.Adapter) { base.Stamp(a, "sft"); edit(a) })
	}
	random := rand.New(rand.NewPCG(0, 0))
	withResampler := edited(func(a *adapter.Adapter) {
		base.SetResampler(a, &adapter.Resampler{Tokens: 2, Layers: 1, Heads: 1, HeadSize: 4}, random)
	})
	for phrase, o := range map[string]MergeOptions{
		"--without-resampler": {Adapter: withResampler},
		"its mask head": {WithoutResampler: true, Adapter: edited(func(a *adapter.Adapter) {
			testkit.Check(base.AddMaskHead(t.Context(), a, fixture.Model("sam"), random, nil))
		})},
		"not finite in float16": {Adapter: edited(func(a *adapter.Adapter) { a.Config.Alpha = 1e12 })},
		"authors' layout":       {Adapter: dir, Model: fixture.Model("llava-original")},
		"a merge takes one":     {Adapter: fixture.Parity("llava")},
		"unknown dtype":         {Adapter: dir, Model: base.dir, DType: "int8"},
	} {
		o.Out = filepath.Join(parent, "out")
		_, err := Merge(t.Context(), o, nil)
		testkit.Mentions(t, err, phrase)
	}
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err := Merge(interrupted, MergeOptions{Adapter: dir, Model: base.dir, Out: filepath.Join(parent, "out")}, nil)
	testkit.Mentions(t, err, context.Canceled.Error())
	if left := testkit.Must(os.ReadDir(parent)); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
	m, _ := merged(t, MergeOptions{Adapter: withResampler, WithoutResampler: true, DType: "float32"})
	wantLogits(t, "without the resampler", m.Base(), fixture.Floats(fixture.Parity("llava", "logits.safetensors"))["adapter"])
}
