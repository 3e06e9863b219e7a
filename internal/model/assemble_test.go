package model

import (
	"bytes"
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
		testkit.Check(Assemble(t.Context(), Parts{Vision: fixture.FAST("parts", tower), Text: fixture.FAST("parts", "llama")}, out, nil))
		m := opened(t, out)
		if !bytes.Contains(m.config, []byte(`"attention_dropout": 0.0`)) {
			t.Errorf("%s: a float has become a whole number in %s", tower, m.config)
		}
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
	testkit.Mentions(t, Assemble(t.Context(), Parts{Vision: fixture.Model("sam"), Text: llama}, out, nil), fixture.Model("sam"), "must be CLIP, SigLIP or DINOv2")
	testkit.Mentions(t, Assemble(t.Context(), Parts{Vision: clip, Text: fixture.Model("llava")}, out, nil), fixture.Model("llava"), "must be a Llama")
	testkit.Mentions(t, Assemble(t.Context(), Parts{Vision: clip, Text: llama, ImageSize: 14}, out, nil), "28 pixels only")
	testkit.Mentions(t, Assemble(t.Context(), Parts{Vision: fixture.FAST("parts", "dinov2"), Text: llama, ImageSize: 15}, out, nil), "multiple of 7")
	if _, err := os.Stat(out); err == nil {
		t.Error("a folder was left behind")
	}
	testkit.Check(Assemble(t.Context(), Parts{Vision: clip, Text: llama}, out, nil))
	testkit.Mentions(t, Assemble(t.Context(), Parts{Vision: clip, Text: llama, Seed: 1}, out, nil), "is not empty")
}
