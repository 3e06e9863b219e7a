package model

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestAnAssembledModelSeesWhatItsEncoderDoesInTransformers(t *testing.T) {
	img := testkit.Must(picture.Open(fixture.Parity("wide.png")))
	for tower, want := range fixture.Floats(fixture.FAST("towers.safetensors")) {
		out := filepath.Join(t.TempDir(), "model")
		testkit.Check(Assemble(t.Context(), fixture.FAST("parts", tower), fixture.FAST("parts", "llama"), out, 0, nil))
		m := open(t, out)
		testkit.Check(m.Place("auto", "float32"))
		testkit.Check(m.Load(tensor.Decoding))
		encoder := m.Base().Encoder(View{})
		testkit.Check(m.Device.Run(func() {
			testkit.Near(t, tower, encoder.Encode(encoder.Pixels(img)).Floats(), want, fixture.Tolerance)
		}))
		end, _ := m.Tokenizer.ID("<|im_end|>")
		if logits := lastLogits(m.Base()); len(logits) != 16*m.Tokenizer.Size() || !slices.Contains(m.StopTokens, end) {
			t.Errorf("%s: %d logits for %d tokens, and stop tokens %v", tower, len(logits), m.Tokenizer.Size(), m.StopTokens)
		}
	}
}

func TestAssembleRefusesOtherPartsAndKeepsFiles(t *testing.T) {
	clip, llama, out := fixture.FAST("parts", "clip"), fixture.FAST("parts", "llama"), filepath.Join(t.TempDir(), "model")
	testkit.Mentions(t, Assemble(t.Context(), fixture.Model("sam"), llama, out, 0, nil), fixture.Model("sam"), "must be CLIP, SigLIP or DINOv2")
	testkit.Mentions(t, Assemble(t.Context(), clip, fixture.Model("llava"), out, 0, nil), fixture.Model("llava"), "must be a Llama")
	if _, err := os.Stat(out); err == nil {
		t.Error("a folder was left behind")
	}
	testkit.Check(Assemble(t.Context(), clip, llama, out, 0, nil))
	testkit.Mentions(t, Assemble(t.Context(), clip, llama, out, 1, nil), "is not empty")
}
