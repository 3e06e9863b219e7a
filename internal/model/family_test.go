package model

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func loaded(m *Model) *Model {
	testkit.Check(m.Place("auto", "float32"))
	testkit.Check(m.Load(tensor.Decoding))
	return m
}

func pattern(size image.Point) image.Image {
	img := image.NewNRGBA(image.Rectangle{Max: size})
	for y := range size.Y {
		for x := range size.X {
			level := 37*x + 101*y + x*y
			img.SetNRGBA(x, y, color.NRGBA{uint8(level), uint8(level + 59), uint8(level + 118), 255})
		}
	}
	return img
}

func checksum(values ...int) uint32 {
	var data []byte
	for _, value := range values {
		data = binary.LittleEndian.AppendUint64(data, uint64(value))
	}
	return crc32.ChecksumIEEE(data)
}

func TestPromptsAndLogitsMatchTransformersAtAllSizes(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		v := loaded(opened(t, fixture.Model(family))).Base()
		lines := strings.Fields(string(testkit.Must(os.ReadFile(fixture.Parity(family, "sweep.csv")))))[1:]
		var got, want []float32
		for _, line := range lines {
			var size image.Point
			var tokens int
			var ids, positions uint32
			var logit float32
			testkit.Must(fmt.Sscanf(line, "%d,%d,%d,%d,%d,%g", &size.X, &size.Y, &tokens, &ids, &positions, &logit))
			rendered, logits := ask(v, pattern(size), 1)
			var places []int
			for _, position := range rendered.Positions {
				places = append(places, position[:]...)
			}
			if checksum(rendered.IDs...) != ids || checksum(places...) != positions {
				t.Fatalf("%v: want %d tokens, and other ids or positions than %v at %v", size, tokens, rendered.IDs, rendered.Positions)
			}
			got, want = append(got, logits[0]), append(want, logit)
		}
		testkit.Near(t, "logits", got, want, fixture.Tolerance)
	})
}

func TestOriginalLayoutsAreTheSameModels(t *testing.T) {
	for _, family := range []string{"llava", "internvl"} {
		original, usual := loaded(opened(t, fixture.Model(family+"-original"))), loaded(opened(t, fixture.Model(family)))
		testkit.Near(t, family, lastLogits(original.Base()), lastLogits(usual.Base()), 0)
		if original.Fingerprint() != usual.Fingerprint() {
			t.Errorf("%s: an adapter for one layout would be refused on the other", family)
		}
	}
}

func TestLLaVAsLoRAFolderFitsLLaVAAndCompletesAPlainLlama(t *testing.T) {
	lora, llama := fixture.Model("llava-original-lora"), testkit.Copy(t, fixture.Model("llava-original"))
	testkit.Replace(filepath.Join(llama, "config.json"), `"model_type": "llava"`, `"model_type": "llama"`)
	for _, base := range []string{fixture.Model("llava-original"), fixture.Model("llava"), llama} {
		m := testkit.Must(OpenUnder(t.Context(), base, lora, nil))
		defer m.Close()
		v := testkit.Must(loaded(m).Fit(t.Context(), testkit.Must(adapter.Read(lora)), "", nil))
		testkit.Check(m.Device.Run(v.LoadAdapter))
		testkit.Near(t, base, lastLogits(v), fixture.Floats(fixture.Parity("llava", "logits.safetensors"))["adapter"], fixture.Tolerance)
	}
	_, err := Open(t.Context(), lora, nil)
	testkit.Mentions(t, err, "give it as the adapter")
	_, err = Open(t.Context(), llama, nil)
	testkit.Mentions(t, err, `"llama" is not supported`, "Qwen2.5-VL", "internvl_chat")
}

func TestOtherFamiliesSettingsThatChangeTheMathsAreRefused(t *testing.T) {
	for phrase, edit := range map[string][3]string{
		"mm_projector_type = linear": {"llava-original", "mlp2x_gelu", "linear"},
		"LLaVA-NeXT runs in":         {"llava-original", `"pad"`, `"anyres"`},
		"ps_version = v1":            {"internvl-original", `"v2"`, `"v1"`},
		"InternViT-6B":               {"internvl-original", `"qk_normalization": false`, `"qk_normalization": true`},
		"does not fit the numbers":   {"internvl-original", `"num_key_value_heads": 2`, `"num_key_value_heads": 1`},
		"downsample_ratio":           {"internvl", `"downsample_ratio": 0.5`, `"downsample_ratio": 0.25`},
		"mrope_section":              {"qwen", `"mrope_section": [`, `"mrope_section": [1,`},
		"do not describe a model":    {"qwen", `"window_size": 16`, `"window_size": 0`},
	} {
		config := filepath.Join(testkit.Copy(t, fixture.Model(edit[0])), "config.json")
		testkit.Replace(config, edit[1], edit[2])
		_, err := Open(t.Context(), filepath.Dir(config), nil)
		testkit.Mentions(t, err, config, phrase)
	}
}

// The published Qwen2.5-VL-7B keeps the decoder's settings at the top, and has 8,292,166,656 weights.
func TestQwensPublishedLayoutOfSettings(t *testing.T) {
	m := &Model{checkpoint: checkpoint{family: &qwen}, weights: nn.NewWeights(nil)}
	testkit.Check(bindQwen(m, []byte(`{"model_type": "qwen2_5_vl", "hidden_size": 3584, "intermediate_size": 18944,
		"num_hidden_layers": 28, "num_attention_heads": 28, "num_key_value_heads": 4, "max_position_embeddings": 128000,
		"sliding_window": 32768, "use_sliding_window": false, "rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]},
		"vision_config": {"hidden_size": 1280}}`)))
	if got, want := []int{m.Weights(), m.Decoder.Context, m.tower.windows.side}, []int{8_292_166_656, 128000, 8}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
