package model

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// llava is LLaVA-1.5: CLIP, a two-layer projector and Vicuna.
// [Assemble] makes others like it, with SigLIP or DINOv2 and any Llama.
var llava = family{
	name:      "LLaVA-1.5",
	modelType: "llava",
	template:  prompt.VicunaV1,
	tower:     "model.vision_tower",
	projector: "model.multi_modal_projector",
	decoder:   "model.language_model",
	renames: slices.Concat(originalLLaVANames, [][2]string{
		{"language_model.lm_head.", "lm_head."},
		{"language_model.model.", "model.language_model."},
		{"multi_modal_projector.", "model.multi_modal_projector."},
		{"vision_tower.", "model.vision_tower."},
		{"model.vision_tower.vision_model.", "model.vision_tower."},
	}),
	preprocessor: picture.LoadLLaVA,
	bind:         func(m *Model, config []byte) error { return bindLLaVA(m, config, "llama") },
}

// llavaNeXT adds a grid of tiles, whose rows end in a learned newline, and may have Mistral for its decoder.
var llavaNeXT = family{
	name:         "LLaVA-NeXT",
	modelType:    "llava_next",
	template:     prompt.VicunaV1,
	tower:        llava.tower,
	projector:    llava.projector,
	decoder:      llava.decoder,
	renames:      slices.Concat(llava.renames, [][2]string{{"image_newline", "model.image_newline"}}),
	preprocessor: picture.LoadLLaVANeXT,
	bind: func(m *Model, config []byte) error {
		if err := bindLLaVA(m, config, "llama", "mistral"); err != nil {
			return err
		}
		if m.newline = m.weights.Param("model.image_newline", m.Decoder.Width); m.Decoder.Type == "mistral" {
			m.template = prompt.Mistral
		}
		return nil
	},
}

func bindLLaVA(m *Model, config []byte, decoders ...string) error {
	c := struct {
		Text          json.RawMessage `json:"text_config"`
		Vision        json.RawMessage `json:"vision_config"`
		FeatureLayer  int             `json:"vision_feature_layer"`
		Features      string          `json:"vision_feature_select_strategy"`
		Activation    string          `json:"projector_hidden_act"`
		ProjectorBias bool            `json:"multimodal_projector_bias"`
		TiedHead      bool            `json:"tie_word_embeddings"`
	}{
		Vision:       []byte("{}"),
		FeatureLayer: -2, Features: "default", Activation: "gelu", ProjectorBias: true,
	}
	if err := json.Unmarshal(config, &c); err != nil {
		return err
	}
	tower, mlp, decoder := m.parts()
	text, textErr := readDecoder(c.Text, decoders...)
	text.TiedHead = text.TiedHead || c.TiedHead
	vision, visionErr := llavaTower(c.Vision, c.FeatureLayer, c.Features, tower)
	between, activationErr := activationNamed("projector_hidden_act", c.Activation)
	if err := errors.Join(textErr, visionErr, activationErr); err != nil {
		return err
	}
	m.tower = newViT(vision, tower)
	m.projector = projector{fold: 1, activation: between, layers: []*nn.Linear{
		mlp.Linear("linear_1", vision.width, text.Width, c.ProjectorBias),
		mlp.Linear("linear_2", text.Width, text.Width, c.ProjectorBias),
	}}
	m.Decoder = newDecoder(text, m.weights, decoder)
	return nil
}

// A towerKind is an image encoder that LLaVA's layout can hold.
type towerKind struct {
	defaults visionConfig // what transformers assumes for keys that a config leaves out
	features string       // the vision_feature_select_strategy that gives just the patches
	unused   []string     // modules after the last layer, or for pretraining
	adjust   func(*vitConfig, visionConfig)
}

const clipType = "clip_vision_model"

var towerKinds = map[string]towerKind{
	clipType: {
		visionConfig{ImageSize: 224, PatchSize: 32, Width: 768, MLPWidth: 3072, Layers: 12, Heads: 12, Activation: "quick_gelu", NormEps: 1e-5},
		"default", []string{"post_layernorm"},
		func(v *vitConfig, _ visionConfig) { v.classToken, v.inputNorm = true, "pre_layrnorm" }, // spelt so in CLIP
	},
	"siglip_vision_model": {
		visionConfig{ImageSize: 224, PatchSize: 16, Width: 768, MLPWidth: 3072, Layers: 12, Heads: 12, Activation: "gelu_pytorch_tanh", NormEps: 1e-6},
		"full", []string{"post_layernorm", "head"},
		func(v *vitConfig, _ visionConfig) { v.patchBias = true },
	},
	"dinov2": {
		visionConfig{ImageSize: 224, PatchSize: 14, Width: 768, MLPRatio: 4, Layers: 12, Heads: 12, Activation: "gelu", NormEps: 1e-6},
		"default", []string{"layernorm", "embeddings.mask_token"},
		func(v *vitConfig, c visionConfig) {
			v.classToken, v.patchBias, v.names, v.mlpWidth = true, true, dinoNames, int(c.MLPRatio*float64(c.Width))
		},
	},
}

func readTower(config []byte) (visionConfig, towerKind, error) {
	c := visionConfig{Type: clipType}
	if err := json.Unmarshal(config, &c); err != nil {
		return c, towerKind{}, err
	}
	kind, known := towerKinds[c.Type]
	switch {
	case !known:
		return c, kind, unimplemented("vision_config.model_type", c.Type)
	case c.SwiGLU:
		return c, kind, unimplemented("vision_config.use_swiglu_ffn", true)
	}
	c = kind.defaults
	return c, kind, json.Unmarshal(config, &c)
}

// llavaTower describes an encoder up to the layer whose output LLaVA takes, and skips the rest of it.
func llavaTower(config []byte, featureLayer int, features string, w nn.Weights) (vitConfig, error) {
	c, kind, err := readTower(config)
	if err != nil {
		return vitConfig{}, err
	}
	v, err := c.vit()
	if v.layers = featureLayer; featureLayer < 0 {
		v.layers += c.Layers + 1
	}
	switch {
	case err != nil:
		return v, err
	case features != kind.features:
		return v, unimplemented("vision_feature_select_strategy", features)
	case v.layers < 0 || v.layers > c.Layers:
		return v, unimplemented("vision_feature_layer", featureLayer)
	}
	kind.adjust(&v, c)
	for _, module := range kind.unused {
		w.Skip(module)
	}
	for unused := v.layers; unused < c.Layers; unused++ {
		w.Skip(v.names.layers, unused)
	}
	return v, nil
}
