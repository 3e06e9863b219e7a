package model

import (
	"encoding/json"
	"errors"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// smolVLM is SmolVLM: SigLIP, a pixel shuffle with one linear layer, and SmolLM2.
var smolVLM = family{
	name:         "SmolVLM",
	modelType:    "idefics3",
	template:     prompt.SmolVLM,
	tower:        "model.vision_model",
	projector:    "model.connector",
	decoder:      "model.text_model",
	preprocessor: picture.LoadSmolVLM,
	bind:         bindSmolVLM,
}

func bindSmolVLM(m *Model, config []byte) error {
	c := struct {
		Text     json.RawMessage `json:"text_config"`
		Vision   visionConfig    `json:"vision_config"`
		Fold     int             `json:"scale_factor"`
		TiedHead bool            `json:"tie_word_embeddings"`
	}{
		Vision: visionConfig{
			ImageSize: 224, PatchSize: 32, Width: 1152, MLPWidth: 3072,
			Layers: 12, Heads: 16, Activation: "gelu_pytorch_tanh", NormEps: 1e-6,
		},
		Fold: 2,
	}
	if err := json.Unmarshal(config, &c); err != nil {
		return err
	}
	text, textErr := readDecoder(c.Text, "llama")
	text.TiedHead = c.TiedHead
	vision, visionErr := c.Vision.vit()
	if err := errors.Join(textErr, visionErr); err != nil {
		return err
	}
	if c.Fold < 1 || vision.side()%c.Fold != 0 {
		return unimplemented("scale_factor", c.Fold)
	}
	vision.patchBias, vision.outputNorm = true, "post_layernorm"

	tower, connector, decoder := m.parts()
	m.tower = newViT(vision, tower)
	m.projector = projector{fold: c.Fold, layers: []*nn.Linear{
		connector.Linear("modality_projection.proj", vision.width*c.Fold*c.Fold, text.Width, false),
	}}
	m.Decoder = newDecoder(text, m.weights, decoder)
	return nil
}
