package model

import (
	"bytes"
	"image"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func opened(t *testing.T, dir string) *Model {
	m := testkit.Must(Open(t.Context(), dir, nil))
	t.Cleanup(m.Close)
	return m
}

// lastLogits returns the logits of the last 16 tokens of the reference's prompt.
func lastLogits(v *Variant) []float32 {
	_, logits := ask(v, testkit.Must(picture.Open(fixture.Parity("wide.png"))), 16)
	return logits
}

// ask returns the prompt of the reference's question about an image, and the logits of its last tokens.
func ask(v *Variant, img image.Image, last int) (rendered prompt.Prompt, logits []float32) {
	messages := []chat.Message{chat.Ask(1, fixture.Question)}
	views := testkit.Must(Views(messages, []image.Point{img.Bounds().Size()}))
	rendered, encoder := testkit.Must(v.Prompts.Inference(v.Layout(messages, views))), v.Encoder(views[0])
	testkit.Must(v.Device.Infer(func() {
		in, cache := InputOf(rendered, []Features{{Tensor: encoder.Encode(encoder.Pixels(img)), View: views[0]}}), v.NewKVCache()
		defer cache.Free()
		logits = v.Logits(v.Forward(cache.Append(len(in.IDs)), in).Narrow(0, -last, last)).Floats()
	}))
	return rendered, logits
}

func TestLogitsMatchTransformersAndPEFT(t *testing.T) {
	fixture.EachFamily(t, func(t *testing.T, family string) {
		want := fixture.Floats(fixture.Parity(family, "logits.safetensors"))
		for _, use := range []tensor.Use{tensor.Training, tensor.Decoding} {
			m := opened(t, fixture.Model(family))
			testkit.Check(m.Place("auto", "float32"))
			testkit.Check(m.Load(use))
			for _, name := range []string{"adapter", "by-name"} {
				a := testkit.Must(adapter.Read(fixture.Parity(family, name)))
				v := testkit.Must(m.Fit(t.Context(), a, "", nil))
				testkit.Check(m.Device.Run(v.LoadAdapter))
				testkit.Near(t, name, lastLogits(v), want[name], fixture.Tolerance)
			}
			testkit.Near(t, "base", lastLogits(m.Base()), want["base"], fixture.Tolerance)
		}
	})
}

// rewritten returns a copy of a checkpoint with edited tensors, in one file.
func rewritten(t *testing.T, family string, edit func(map[string]tensor.Stored)) string {
	dir := testkit.Copy(t, fixture.Model(family))
	files := testkit.Must(safetensors.OpenDir(fixture.Model(family)))
	defer files.Close()
	tensors := map[string]tensor.Stored{}
	for _, name := range files.Names() {
		tensors[name], _ = files.Get(name)
	}
	edit(tensors)
	testkit.Check(os.Remove(filepath.Join(dir, safetensors.IndexFile)))
	testkit.Check(safetensors.WriteFile(filepath.Join(dir, safetensors.SingleFile), tensors, nil))
	return dir
}

func TestLLaVAOpensUnderThePublishedNamesAndInFloat32(t *testing.T) {
	d := testkit.Must(tensor.Open("cpu"))
	defer d.Close()
	m := opened(t, rewritten(t, "llava", func(tensors map[string]tensor.Stored) {
		for name, stored := range maps.Clone(tensors) {
			delete(tensors, name)
			name = strings.Replace(name, "vision_tower.", "vision_tower.vision_model.", 1)
			testkit.Check(d.Run(func() { tensors[name] = d.Load(stored, tensor.Float32).Store() }))
		}
		tensors["vision_tower.vision_model.embeddings.position_ids"] = tensor.StoreBytes(make([]byte, 8), tensor.Int64, 1)
	}))
	testkit.Check(m.Place("auto", "float32"))
	testkit.Check(m.Load(tensor.Decoding))
	testkit.Near(t, "logits", lastLogits(m.Base()), fixture.Floats(fixture.Parity("llava", "logits.safetensors"))["base"], fixture.Tolerance)
	if m.Fingerprint() != opened(t, fixture.Model("llava")).Fingerprint() {
		t.Error("the same weights have another fingerprint")
	}
}

func TestATiedHeadIsTheEmbeddingTable(t *testing.T) {
	untied := rewritten(t, "smolvlm", func(tensors map[string]tensor.Stored) {
		tensors["lm_head.weight"] = tensors["model.text_model.embed_tokens.weight"]
	})
	tied := rewritten(t, "smolvlm", func(tensors map[string]tensor.Stored) { delete(tensors, "lm_head.weight") })
	testkit.Replace(filepath.Join(tied, "config.json"), "\n  \"tie_word_embeddings\": false", "\n  \"tie_word_embeddings\": true")
	var logits [][]float32
	for _, dir := range []string{tied, untied} {
		m := opened(t, dir)
		testkit.Check(m.Place("auto", "float32"))
		testkit.Check(m.Load(tensor.Training))
		logits = append(logits, lastLogits(m.Base()))
	}
	testkit.Near(t, "logits", logits[0], logits[1], 0)
}

func TestBadTensorsAreNamedTogether(t *testing.T) {
	_, err := Open(t.Context(), rewritten(t, "smolvlm", func(tensors map[string]tensor.Stored) {
		delete(tensors, "model.text_model.layers.1.mlp.up_proj.weight")
		tensors["model.extra.weight"] = tensor.StoreFloats([]float32{1}, 1)
		tensors["model.text_model.norm.weight"] = tensor.StoreFloats([]float32{1, 2}, 2)
		tensors["model.vision_model.post_layernorm.bias"] = tensor.StoreBytes(make([]byte, 16*8), tensor.Int64, 16)
	}), nil)
	testkit.Mentions(t, err,
		"missing tensor model.text_model.layers.1.mlp.up_proj.weight",
		"unused tensor model.extra.weight",
		"model.text_model.norm.weight has shape [2], not [32]",
		"post_layernorm.bias holds I64")
}

func TestSettingsThatChangeTheMathsAreRefused(t *testing.T) {
	for phrase, edit := range map[string][2]string{
		"rope_type = llama3":        {`"rope_type": "default"`, `"rope_type": "llama3"`},
		"hidden_act = relu":         {`"hidden_act": "silu"`, `"hidden_act": "relu"`},
		"model_type = qwen2":        {`"model_type": "llama"`, `"model_type": "qwen2"`},
		"select_strategy = full":    {`strategy": "default"`, `strategy": "full"`},
		"vision_feature_layer":      {`"vision_feature_layer": -2`, `"vision_feature_layer": [-2, -1]`},
		"quantization_config":       {`{`, `{"quantization_config": {"bits": 4},`},
		"do not describe a model":   {`"num_attention_heads": 4`, `"num_attention_heads": 0`},
		"Fovea runs LLaVA-1.5 (\"l": {`"model_type": "llava"`, `"model_type": "blip"`},
	} {
		config := filepath.Join(testkit.Copy(t, fixture.Model("llava")), "config.json")
		testkit.Replace(config, edit[0], edit[1])
		_, err := Open(t.Context(), filepath.Dir(config), nil)
		testkit.Mentions(t, err, config, phrase)
	}
}

func TestThePublishedLLaVAConfigIsSevenBillionWeights(t *testing.T) {
	data := testkit.RealData(t)
	m := &Model{checkpoint: checkpoint{family: &llava}, weights: nn.NewWeights(nil)}
	testkit.Check(llava.bind(m, testkit.Must(os.ReadFile(filepath.Join(data, "tokenizers", "llava.config.json")))))
	got := []int{m.DecoderWeights(), m.Decoder.HeadSize, m.Decoder.Context, m.TokensPerTile(), m.tower.layers}
	if want := []int{32 * (4*4096*4096 + 3*4096*11008), 128, 4096, 576, 23}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if share := m.TowerShare(); share > 0.03 {
		t.Errorf("the tower's share is %v", share)
	}
}

func TestAdaptersThatDoNotFit(t *testing.T) {
	const layer = "model.language_model.layers.0.mlp.up_proj"
	m := opened(t, fixture.Model("llava"))
	otherBase := opened(t, rewritten(t, "llava", func(tensors map[string]tensor.Stored) {
		head := tensors["language_model.lm_head.weight"]
		head.Data = bytes.Clone(head.Data)
		head.Data[1] ^= 0x80
		tensors["language_model.lm_head.weight"] = head
	}))
	for phrase, spoil := range map[string]func(*adapter.Adapter){
		"trained on " + otherBase.Name:         func(a *adapter.Adapter) { otherBase.Stamp(a, "sft") },
		"missing tensor " + layer + adapter.Up: func(a *adapter.Adapter) { delete(a.Weights, layer+adapter.Up) },
		"missing tensor " + layer + adapter.Down: func(a *adapter.Adapter) {
			delete(a.Weights, layer+adapter.Down)
			delete(a.Weights, layer+adapter.Up)
		},
		"missing tensor model.multi_modal_projector.linear_2.bias": func(a *adapter.Adapter) {
			delete(a.Weights, "model.multi_modal_projector.linear_2.bias")
		},
		"has shape [4 32], not [8 32]": func(a *adapter.Adapter) { a.Config.Rank = 8 },
		"changes no layer":             func(a *adapter.Adapter) { *a = adapter.Adapter{} },
		"q_proj.lora_A.weight has no place": func(a *adapter.Adapter) {
			*a = *testkit.Must(adapter.Read(fixture.Parity("smolvlm", "adapter")))
		},
	} {
		a := testkit.Must(adapter.Read(fixture.Parity("llava", "adapter")))
		spoil(a)
		_, err := m.Fit(t.Context(), a, "", nil)
		testkit.Mentions(t, err, "does not fit", phrase)
	}
}

func TestAdaptersFromOlderTransformersFit(t *testing.T) {
	a := testkit.Must(adapter.Read(fixture.Parity("llava", "adapter")))
	names := slices.Sorted(maps.Keys(a.Weights))
	older := strings.NewReplacer("model.language_model.", "language_model.model.", "model.multi_modal", "multi_modal")
	for _, name := range names {
		a.Weights[older.Replace(name)] = a.Weights[name]
		delete(a.Weights, name)
	}
	testkit.Must(opened(t, fixture.Model("llava")).Fit(t.Context(), a, "", nil))
	if got := slices.Sorted(maps.Keys(a.Weights)); !slices.Equal(got, names) {
		t.Errorf("got %v, want %v", got, names)
	}
}
