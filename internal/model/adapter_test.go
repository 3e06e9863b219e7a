package model

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// adapted returns a loaded model with the adapter in a folder.
func adapted(t *testing.T, m *Model, dir string) *Variant {
	v := testkit.Must(m.Fit(t.Context(), testkit.Must(adapter.Read(dir)), "", nil))
	testkit.Check(m.Device.Run(v.LoadAdapter))
	return v
}

// saved returns a folder with an adapter that has been fitted to a model and then edited.
func saved(t *testing.T, m *Model, dir string, edit func(*adapter.Adapter)) string {
	a, out := testkit.Must(adapter.Read(dir)), t.TempDir()
	testkit.Must(m.Fit(t.Context(), a, "", nil))
	edit(a)
	testkit.Check(a.Write(out))
	return out
}

// wantLogits compares the logits of as many last tokens as the reference has.
func wantLogits(t *testing.T, what string, v *Variant, want []float32) {
	t.Helper()
	got := lastLogits(v)
	testkit.Near(t, what, got[len(got)-len(want):], want, fixture.Tolerance)
}

func TestPatternsMatchPEFTInEveryNamingAndOnceSavedAgain(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		m := loaded(opened(t, fixture.Model(family)))
		for name, want := range fixture.Floats(fixture.Parity(family, "patterns.safetensors")) {
			dir := fixture.Parity(family, name)
			wantLogits(t, name, adapted(t, m, dir), want)
			again := saved(t, m, dir, func(a *adapter.Adapter) { m.Stamp(a, "sft") })
			wantLogits(t, name+", saved again", adapted(t, m, again), want)
		}
	})
}

func TestSettingsThatStillHoldAreKept(t *testing.T) {
	a := testkit.Must(adapter.Read(fixture.Parity("qwen", "per-layer")))
	before := a.Config
	testkit.Must(opened(t, fixture.Model("qwen")).Fit(t.Context(), a, "", nil))
	if diff := cmp.Diff(before, a.Config); diff != "" {
		t.Error(diff)
	}
}

// PEFT renames an older adapter's tensors and not its patterns, so people bring those up to date by hand.
func TestCurrentPatternsApplyToOlderTensors(t *testing.T) {
	dir := testkit.Copy(t, fixture.Parity("llava", "anchored"))
	testkit.Replace(filepath.Join(dir, "adapter_config.json"), `"language_model.lm_head"`, `"lm_head"`)
	for range 3 {
		testkit.Replace(filepath.Join(dir, "adapter_config.json"), `language_model\\.model`, `model\\.language_model`)
	}
	wantLogits(t, "logits", adapted(t, loaded(opened(t, fixture.Model("llava"))), dir), fixture.Floats(fixture.Parity("llava", "patterns.safetensors"))["anchored"])
}

func TestOlderAdaptersAreCheckedAsStrictly(t *testing.T) {
	const older, current = "language_model.model.layers.1.self_attn.v_proj", "model.language_model.layers.1.self_attn.v_proj"
	for phrase, spoil := range map[string]func(*adapter.Adapter){
		"missing tensor " + current: func(a *adapter.Adapter) {
			maps.DeleteFunc(a.Weights, func(name string, _ tensor.Stored) bool { return strings.HasPrefix(name, older) })
		},
		"missing tensor lm_head.weight": func(a *adapter.Adapter) { delete(a.Weights, "language_model.lm_head.weight") },
		"under two names":               func(a *adapter.Adapter) { a.Weights[current+adapter.Up] = a.Weights[older+adapter.Up] },
	} {
		a := testkit.Must(adapter.Read(fixture.Parity("llava", "anchored")))
		spoil(a)
		_, err := opened(t, fixture.Model("llava")).Fit(t.Context(), a, "", nil)
		testkit.Mentions(t, err, phrase)
	}
}

func TestTheHeadBesideItsLoRAStaysFrozen(t *testing.T) {
	m, a := opened(t, fixture.Model("qwen")), testkit.Must(adapter.Read(fixture.Parity("qwen", "lookahead")))
	a.Weights["lm_head.weight"] = m.tensors["lm_head.weight"]
	if testkit.Must(m.Fit(t.Context(), a, "", nil)); a.Has("lm_head.weight") {
		t.Error("training would change the whole head")
	}
}
