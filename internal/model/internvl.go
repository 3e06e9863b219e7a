package model

import (
	"encoding/json"
	"errors"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// internVL is InternVL2.5 in transformers' layout: InternViT, a pixel shuffle with two layers, and InternLM2 or Qwen2.5.
var internVL = family{
	name:         "InternVL2.5",
	modelType:    "internvl",
	template:     prompt.InternVL,
	tower:        llava.tower,
	projector:    llava.projector,
	decoder:      llava.decoder,
	renames:      llava.renames,
	preprocessor: picture.LoadInternVL,
	bind:         bindInternVL,
}

var internNames = vitNames{
	embeddings: "embeddings", patch: "patch_embeddings.projection", class: "cls_token", position: "position_embeddings", batched: true,
	layers: "encoder.layer", attentionNorm: "layernorm_before", mlpNorm: "layernorm_after", up: "mlp.fc1", down: "mlp.fc2",
	qkv: []string{"attention.q_proj", "attention.k_proj", "attention.v_proj"}, output: "attention.projection_layer",
	attentionGain: "lambda_1", mlpGain: "lambda_2",
}

type internVisionConfig struct {
	visionConfig
	Bias        bool   `json:"attention_bias"`
	QKNorm      bool   `json:"use_qk_norm"`
	Norm        string `json:"norm_type"`
	MeanPooling bool   `json:"use_mean_pooling"`
}

func bindInternVL(m *Model, config []byte) error {
	c := struct {
		Text         json.RawMessage    `json:"text_config"`
		Vision       internVisionConfig `json:"vision_config"`
		Downsample   float64            `json:"downsample_ratio"`
		FeatureLayer int                `json:"vision_feature_layer"`
		Features     string             `json:"vision_feature_select_strategy"`
		Activation   string             `json:"projector_hidden_act"`
		TiedHead     bool               `json:"tie_word_embeddings"`
	}{
		Vision: internVisionConfig{
			visionConfig: visionConfig{ImageSize: 448, PatchSize: 14, Width: 1024, MLPWidth: 4096, Layers: 24, Heads: 16, Activation: "gelu", NormEps: 1e-6},
			Norm:         "layer_norm", MeanPooling: true,
		},
		Downsample: 0.5, FeatureLayer: -1, Features: "default", Activation: "gelu",
	}
	if err := json.Unmarshal(config, &c); err != nil {
		return err
	}
	text, textErr := readDecoder(c.Text, "qwen2", "llama")
	vision, visionErr := c.Vision.vit()
	between, activationErr := activationNamed("projector_hidden_act", c.Activation)
	const fold = 2
	switch err := errors.Join(textErr, visionErr, activationErr); {
	case err != nil:
		return err
	case c.Vision.QKNorm || c.Vision.Norm != "layer_norm" || !c.Vision.Bias:
		return errors.New("InternViT-6B, which has use_qk_norm, rms_norm and no attention_bias, is not implemented")
	case c.Downsample != 1.0/fold || vision.side()%fold != 0:
		return unimplemented("downsample_ratio", c.Downsample)
	case c.FeatureLayer != -1:
		return unimplemented("vision_feature_layer", c.FeatureLayer)
	case c.Features != "default":
		return unimplemented("vision_feature_select_strategy", c.Features)
	}
	text.TiedHead, vision.names, vision.classToken, vision.patchBias = text.TiedHead || c.TiedHead, internNames, true, true
	if !c.Vision.MeanPooling {
		vision.outputNorm = "layernorm"
	}

	tower, mlp, decoder := m.parts()
	cell := vision.width * fold * fold
	m.tower = newViT(vision, tower)
	m.projector = projector{
		fold: fold, cellNorm: mlp.LayerNorm("layer_norm", cell, 1e-5), activation: between,
		layers: []*nn.Linear{mlp.Linear("linear_1", cell, text.Width, true), mlp.Linear("linear_2", text.Width, text.Width, true)},
	}
	m.Decoder = newDecoder(text, m.weights, decoder)
	if text.Type == "llama" { // InternLM2
		m.template.StartToken = "<s>"
	}
	return nil
}
