package model

import (
	"encoding/json"
	"errors"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// llava is LLaVA-1.5 in transformers' layout: CLIP, a two-layer projector and Vicuna.
var llava = family{
	name:      "LLaVA-1.5",
	modelType: "llava",
	template:  prompt.VicunaV1,
	tower:     "model.vision_tower",
	projector: "model.multi_modal_projector",
	decoder:   "model.language_model",
	renames: [][2]string{
		{"language_model.lm_head.", "lm_head."},
		{"language_model.model.", "model.language_model."},
		{"multi_modal_projector.", "model.multi_modal_projector."},
		{"vision_tower.", "model.vision_tower."},
		{"model.vision_tower.vision_model.", "model.vision_tower."},
	},
	preprocessor: picture.LoadLLaVA,
	bind:         bindLLaVA,
}

func bindLLaVA(m *Model, config []byte) error {
	c := struct {
		Text          llamaConfig  `json:"text_config"`
		Vision        visionConfig `json:"vision_config"`
		FeatureLayer  int          `json:"vision_feature_layer"`
		Features      string       `json:"vision_feature_select_strategy"`
		Activation    string       `json:"projector_hidden_act"`
		ProjectorBias bool         `json:"multimodal_projector_bias"`
		TiedHead      bool         `json:"tie_word_embeddings"`
		OriginalTower string       `json:"mm_vision_tower"`
	}{
		Text: llamaDefaults,
		Vision: visionConfig{
			Type: "clip_vision_model", ImageSize: 224, PatchSize: 32, Width: 768, MLPWidth: 3072,
			Layers: 12, Heads: 12, Activation: "quick_gelu", NormEps: 1e-5,
		},
		FeatureLayer: -2, Features: "default", Activation: "gelu", ProjectorBias: true,
	}
	if err := json.Unmarshal(config, &c); err != nil {
		return err
	}
	layers := c.FeatureLayer
	if layers < 0 {
		layers += c.Vision.Layers + 1
	}
	switch {
	case c.OriginalTower != "":
		return errors.New("this is LLaVA's original layout; use transformers', such as llava-hf/llava-1.5-7b-hf")
	case c.Vision.Type != "clip_vision_model":
		return unimplemented("vision_config.model_type", c.Vision.Type)
	case c.Features != "default":
		return unimplemented("vision_feature_select_strategy", c.Features)
	case layers < 0 || layers > c.Vision.Layers:
		return unimplemented("vision_feature_layer", c.FeatureLayer)
	}
	c.Text.TiedHead = c.Text.TiedHead || c.TiedHead
	text, textErr := c.Text.decoder()
	vision, visionErr := c.Vision.vit()
	between, activationErr := activationNamed("projector_hidden_act", c.Activation)
	if err := errors.Join(textErr, visionErr, activationErr); err != nil {
		return err
	}
	vision.layers, vision.classToken, vision.inputNorm = layers, true, "pre_layrnorm" // spelt so in CLIP

	tower, mlp, decoder := m.parts()
	tower.Skip("post_layernorm")
	for unused := layers; unused < c.Vision.Layers; unused++ {
		tower.Skip("encoder", "layers", unused)
	}
	m.tower = newViT(vision, tower)
	m.projector = projector{fold: 1, activation: between, layers: []*nn.Linear{
		mlp.Linear("linear_1", vision.width, text.Width, c.ProjectorBias),
		mlp.Linear("linear_2", text.Width, text.Width, c.ProjectorBias),
	}}
	m.Decoder = newDecoder(text, m.weights, decoder)
	return nil
}
