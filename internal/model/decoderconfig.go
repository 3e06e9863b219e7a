package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/fovea-vlm/fovea/internal/nn"
)

// textConfig is what transformers' configs of Llama and its like have in common.
type textConfig struct {
	Type          string         `json:"model_type"`
	Vocabulary    int            `json:"vocab_size"`
	Width         int            `json:"hidden_size"`
	MLPWidth      int            `json:"intermediate_size"`
	Layers        int            `json:"num_hidden_layers"`
	Heads         int            `json:"num_attention_heads"`
	KVHeads       int            `json:"num_key_value_heads"`
	HeadSize      int            `json:"head_dim"`
	Context       int            `json:"max_position_embeddings"`
	Window        *int           `json:"sliding_window"`
	UsesWindow    bool           `json:"use_sliding_window"`
	Activation    string         `json:"hidden_act"`
	NormEps       float64        `json:"rms_norm_eps"`
	RopeTheta     float64        `json:"rope_theta"`
	Rope          ropeParameters `json:"rope_parameters"`
	RopeScaling   ropeParameters `json:"rope_scaling"`
	AttentionBias bool           `json:"attention_bias"`
	MLPBias       bool           `json:"mlp_bias"`
	Dropout       float64        `json:"attention_dropout"`
	TiedHead      bool           `json:"tie_word_embeddings"`

	qkvBias bool
}

type ropeParameters struct {
	Type     string  `json:"rope_type"`
	OldType  string  `json:"type"`
	Theta    float64 `json:"rope_theta"`
	Sections []int   `json:"mrope_section"`
}

// textDefaults returns what transformers assumes for keys that a config leaves out.
func textDefaults(modelType string) textConfig {
	c := textConfig{
		Type: modelType, Vocabulary: 32000, Width: 4096, MLPWidth: 11008, Layers: 32, Heads: 32,
		Context: 2048, Window: new(4096), Activation: "silu", NormEps: 1e-6, RopeTheta: 1e4,
	}
	switch modelType {
	case "mistral":
		c.MLPWidth, c.KVHeads, c.Context, c.UsesWindow = 14336, 8, 131072, true
	case "qwen2":
		c.Vocabulary, c.MLPWidth, c.KVHeads, c.Context, c.qkvBias = 151936, 22016, 32, 32768, true
	case "qwen2_5_vl", "qwen2_5_vl_text":
		c.Vocabulary, c.Width, c.MLPWidth, c.Layers, c.Heads, c.KVHeads = 152064, 8192, 29568, 80, 64, 8
		c.Context, c.NormEps, c.RopeTheta, c.Rope.Sections, c.qkvBias = 32768, 1e-5, 1e6, []int{16, 24, 24}, true
	}
	return c
}

// readDecoder reads a text_config, which may be missing. The first of the allowed model types is the default.
func readDecoder(config json.RawMessage, allowed ...string) (DecoderConfig, error) {
	if config == nil {
		config = []byte("{}")
	}
	c := textConfig{Type: allowed[0]}
	if err := json.Unmarshal(config, &c); err != nil {
		return DecoderConfig{}, err
	}
	if !slices.Contains(allowed, c.Type) {
		return DecoderConfig{}, unimplemented("text_config.model_type", c.Type)
	}
	c = textDefaults(c.Type)
	if err := json.Unmarshal(config, &c); err != nil {
		return DecoderConfig{}, err
	}
	return c.decoder()
}

func (c textConfig) decoder() (DecoderConfig, error) {
	d := DecoderConfig{
		Type: c.Type, Vocabulary: c.Vocabulary, Width: c.Width, MLPWidth: c.MLPWidth, Context: c.Context, NormEps: c.NormEps,
		CacheShape: nn.CacheShape{
			Layers: c.Layers, Heads: c.Heads, KVHeads: cmp.Or(c.KVHeads, c.Heads), HeadSize: cmp.Or(c.HeadSize, c.Width/max(c.Heads, 1)),
		},
		RopeTheta: cmp.Or(c.Rope.Theta, c.RopeTheta), RopeSections: c.Rope.Sections,
		QKVBias: c.qkvBias || c.AttentionBias, OutputBias: c.AttentionBias && !c.qkvBias, MLPBias: c.MLPBias, TiedHead: c.TiedHead,
	}
	if c.RopeScaling.Sections != nil {
		d.RopeSections = c.RopeScaling.Sections
	}
	if c.UsesWindow && c.Window != nil { // which changes nothing in a sequence that fits it
		d.Context = min(d.Context, *c.Window)
	}
	rope, sections := cmp.Or(c.RopeScaling.Type, c.RopeScaling.OldType, c.Rope.Type, c.Rope.OldType, "default"), d.RopeSections
	switch {
	case c.Activation != "silu":
		return d, unimplemented("text_config.hidden_act", c.Activation)
	case !slices.Contains([]string{"default", "mrope", "dynamic"}, rope): // dynamic scaling starts beyond the context
		return d, unimplemented("text_config's rope_type", rope)
	case c.Dropout != 0:
		return d, unimplemented("text_config.attention_dropout", c.Dropout)
	case !nn.Plausible(d.Layers, d.Heads, d.KVHeads, d.HeadSize) || d.Heads%d.KVHeads != 0:
		return d, errors.New("text_config's layer and head counts do not describe a model")
	case sections != nil && (len(sections) != 3 || !nn.Plausible(sections...) || 2*(sections[0]+sections[1]+sections[2]) != d.HeadSize):
		return d, unimplemented("text_config's mrope_section", sections)
	}
	return d, nil
}
