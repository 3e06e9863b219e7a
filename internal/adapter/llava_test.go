package adapter

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const (
	llavaFolder = "../torchfile/testdata/llava-lora"
	llavaLayer  = "model.layers.0.self_attn.q_proj"
)

func wantWeights(t *testing.T, a *Adapter, names ...string) {
	t.Helper()
	if diff := cmp.Diff(names, slices.Sorted(maps.Keys(a.Weights))); diff != "" {
		t.Error(diff)
	}
}

func TestLLaVAsOriginalFolder(t *testing.T) {
	a := testkit.Must(Read(testkit.Must(Find(llavaFolder))[0]))
	wantWeights(t, a, llavaLayer+Down, llavaLayer+Up, "model.mm_projector.0.bias", "model.mm_projector.0.weight")
	if !a.FromLLaVA {
		t.Error("FromLLaVA is not set")
	}
}

func TestPEFTsBinFile(t *testing.T) {
	dir := testkit.Copy(t, llavaFolder)
	testkit.Check(os.Remove(filepath.Join(dir, LLaVAExtras)))
	a := testkit.Must(Read(dir))
	wantWeights(t, a, llavaLayer+Down, llavaLayer+Up)
	if a.FromLLaVA {
		t.Error("FromLLaVA is set")
	}
}

func TestSafetensorsWinOverTheBinFile(t *testing.T) {
	dir := testkit.Copy(t, llavaFolder)
	a := testkit.Must(Read(dir))
	maps.DeleteFunc(a.Weights, func(name string, _ safetensors.Entry) bool { return name != llavaLayer+Down })
	testkit.Check(a.Write(dir))
	wantWeights(t, testkit.Must(Read(dir)), llavaLayer+Down, "model.mm_projector.0.bias", "model.mm_projector.0.weight")
}

func TestLostExtrasAreReported(t *testing.T) {
	dir := testkit.Copy(t, llavaFolder)
	testkit.Check(os.Remove(filepath.Join(dir, LLaVAExtras)))
	testkit.Check(os.Symlink("gone", filepath.Join(dir, LLaVAExtras)))
	_, err := Read(dir)
	testkit.Mentions(t, err, LLaVAExtras)
}

func TestFoldersWithBinFilesAreNotReplaceable(t *testing.T) {
	for _, file := range []string{LLaVAExtras, torchFile} {
		dir := t.TempDir()
		for _, name := range []string{configFile, WeightsFile, file} {
			testkit.Check(os.WriteFile(filepath.Join(dir, name), nil, 0o666))
		}
		testkit.Mentions(t, CheckReplaceable(dir), "would delete "+file)
	}
}
