package model

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// qwen is Qwen2.5-VL: a windowed tower at the image's own size, a merger of patches, and Qwen2.5 with M-RoPE.
var qwen = family{
	name:      "Qwen2.5-VL",
	modelType: "qwen2_5_vl",
	template:  prompt.Qwen,
	tower:     "model.visual",
	projector: "model.visual.merger",
	decoder:   "model.language_model",
	renames: [][2]string{
		{"visual.", "model.visual."},
		{"model.embed_tokens.", "model.language_model.embed_tokens."},
		{"model.layers.", "model.language_model.layers."},
		{"model.norm.", "model.language_model.norm."},
	},
	preprocessor: picture.LoadQwen,
	bind:         bindQwen,
}

var qwenNames = vitNames{
	embeddings: "patch_embed", patch: "proj", layers: "blocks", attentionNorm: "norm1", mlpNorm: "norm2",
	qkv: []string{"attn.qkv"}, output: "attn.proj", gate: "mlp.gate_proj", up: "mlp.up_proj", down: "mlp.down_proj",
}

type qwenVisionConfig struct {
	Layers     int            `json:"depth"`
	Width      int            `json:"hidden_size"`
	MLPWidth   int            `json:"intermediate_size"`
	Heads      int            `json:"num_heads"`
	Activation string         `json:"hidden_act"`
	PatchSize  int            `json:"patch_size"`
	Frames     int            `json:"temporal_patch_size"`
	Fold       int            `json:"spatial_merge_size"`
	Window     int            `json:"window_size"`
	Global     []int          `json:"fullatt_block_indexes"`
	Rope       ropeParameters `json:"rope_parameters"`
}

func bindQwen(m *Model, config []byte) error {
	c := struct {
		Text     json.RawMessage  `json:"text_config"`
		Vision   qwenVisionConfig `json:"vision_config"`
		TiedHead bool             `json:"tie_word_embeddings"`
	}{Vision: qwenVisionConfig{
		Layers: 32, Width: 3584, MLPWidth: 3420, Heads: 16, Activation: "silu",
		PatchSize: 14, Frames: 2, Fold: 2, Window: 112, Global: []int{7, 15, 23, 31},
	}}
	if err := json.Unmarshal(config, &c); err != nil {
		return err
	}
	if c.Text == nil { // as published, the decoder's settings are at the top
		c.Text = config
	}
	text, textErr := readDecoder(c.Text, "qwen2_5_vl_text", "qwen2_5_vl")
	vision, visionErr := c.Vision.vit()
	if err := errors.Join(textErr, visionErr); err != nil {
		return err
	}
	text.TiedHead = text.TiedHead || c.TiedHead

	tower, merger, decoder := m.parts()
	cell := vision.width * c.Vision.Fold * c.Vision.Fold
	m.tower = newViT(vision, tower)
	m.projector = projector{
		fold: c.Vision.Fold, patchNorm: vision.norm(merger, "ln_q"), activation: tensor.Tensor.GELU,
		layers: []*nn.Linear{merger.Linear("mlp.0", cell, cell, true), merger.Linear("mlp.2", cell, text.Width, true)},
	}
	m.Decoder = newDecoder(text, m.weights, decoder)
	return nil
}

func (c qwenVisionConfig) vit() (vitConfig, error) {
	if !nn.Plausible(c.Layers, c.Heads, c.PatchSize, c.Frames, c.Fold) || c.Width%(4*c.Heads) != 0 ||
		!nn.Plausible(c.Width/c.Heads, c.Window/c.Fold/c.PatchSize) {
		return vitConfig{}, errNoTower
	}
	if rope := cmp.Or(c.Rope.Type, "axial"); rope != "axial" && rope != "default" {
		return vitConfig{}, unimplemented("vision_config's rope_type", rope)
	}
	act, err := activationNamed("vision_config.hidden_act", c.Activation)
	return vitConfig{
		patchSize: c.PatchSize, frames: c.Frames, width: c.Width, mlpWidth: c.MLPWidth, heads: c.Heads, layers: c.Layers,
		normEps: 1e-6, rmsNorm: true, activation: act, names: qwenNames,
		windows: &windowConfig{
			side: c.Window / c.Fold / c.PatchSize * c.Fold, global: c.Global,
			rotary: nn.NewAxialRotary(c.Width/c.Heads, cmp.Or(c.Rope.Theta, 10000)),
		},
	}, err
}
