package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// unimplemented is the error for a config value that changes the maths in a way Fovea does not know.
func unimplemented(key string, value any) error {
	return fmt.Errorf("%s = %v is not implemented", key, value)
}

// llamaConfig is transformers' LlamaConfig.
type llamaConfig struct {
	Type          string         `json:"model_type"`
	Vocabulary    int            `json:"vocab_size"`
	Width         int            `json:"hidden_size"`
	MLPWidth      int            `json:"intermediate_size"`
	Layers        int            `json:"num_hidden_layers"`
	Heads         int            `json:"num_attention_heads"`
	KVHeads       int            `json:"num_key_value_heads"`
	HeadSize      int            `json:"head_dim"`
	Context       int            `json:"max_position_embeddings"`
	Activation    string         `json:"hidden_act"`
	NormEps       float64        `json:"rms_norm_eps"`
	RopeTheta     float64        `json:"rope_theta"`
	Rope          ropeParameters `json:"rope_parameters"`
	RopeScaling   ropeParameters `json:"rope_scaling"`
	AttentionBias bool           `json:"attention_bias"`
	MLPBias       bool           `json:"mlp_bias"`
	Dropout       float64        `json:"attention_dropout"`
	TiedHead      bool           `json:"tie_word_embeddings"`
}

type ropeParameters struct {
	Type    string  `json:"rope_type"`
	OldType string  `json:"type"`
	Theta   float64 `json:"rope_theta"`
}

// llamaDefaults are what transformers assumes for keys that a config leaves out.
var llamaDefaults = llamaConfig{
	Type: "llama", Vocabulary: 32000, Width: 4096, MLPWidth: 11008, Layers: 32, Heads: 32,
	Context: 2048, Activation: "silu", NormEps: 1e-6, RopeTheta: 10000,
}

func (c llamaConfig) decoder() (DecoderConfig, error) {
	rope := cmp.Or(c.RopeScaling.Type, c.RopeScaling.OldType, c.Rope.Type, c.Rope.OldType, "default")
	kvHeads := cmp.Or(c.KVHeads, c.Heads)
	switch {
	case c.Type != "llama":
		return DecoderConfig{}, unimplemented("text_config.model_type", c.Type)
	case c.Activation != "silu":
		return DecoderConfig{}, unimplemented("text_config.hidden_act", c.Activation)
	case rope != "default":
		return DecoderConfig{}, unimplemented("text_config's rope_type", rope)
	case c.Dropout != 0:
		return DecoderConfig{}, unimplemented("text_config.attention_dropout", c.Dropout)
	case !nn.Plausible(c.Layers, c.Heads, kvHeads, cmp.Or(c.HeadSize, c.Width/max(c.Heads, 1))) || c.Heads%kvHeads != 0:
		return DecoderConfig{}, errors.New("text_config's layer and head counts do not describe a model")
	}
	return DecoderConfig{
		Vocabulary: c.Vocabulary, Width: c.Width, MLPWidth: c.MLPWidth, Layers: c.Layers,
		Heads: c.Heads, KVHeads: kvHeads, HeadSize: cmp.Or(c.HeadSize, c.Width/c.Heads), Context: c.Context,
		NormEps: c.NormEps, RopeTheta: cmp.Or(c.Rope.Theta, c.RopeTheta),
		AttentionBias: c.AttentionBias, MLPBias: c.MLPBias, TiedHead: c.TiedHead,
	}, nil
}

// visionConfig is what transformers' configs of vision transformers have in common.
type visionConfig struct {
	Type       string  `json:"model_type"`
	ImageSize  int     `json:"image_size"`
	PatchSize  int     `json:"patch_size"`
	Width      int     `json:"hidden_size"`
	MLPWidth   int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Activation string  `json:"hidden_act"`
	NormEps    float64 `json:"layer_norm_eps"`
	MLPRatio   float64 `json:"mlp_ratio"` // DINOv2's, in place of MLPWidth
	SwiGLU     bool    `json:"use_swiglu_ffn"`
}

func (c visionConfig) vit() (vitConfig, error) {
	if !nn.Plausible(c.ImageSize, c.PatchSize, c.Layers, c.Heads) || c.Width%c.Heads != 0 {
		return vitConfig{}, errors.New("vision_config's sizes do not describe a model")
	}
	act, err := activationNamed("vision_config.hidden_act", c.Activation)
	return vitConfig{
		imageSize: c.ImageSize, patchSize: c.PatchSize, width: c.Width, mlpWidth: c.MLPWidth,
		heads: c.Heads, layers: c.Layers, normEps: c.NormEps, activation: act, names: clipNames,
	}, err
}

func activationNamed(key, name string) (activation, error) {
	switch name {
	case "gelu":
		return tensor.Tensor.GELU, nil
	case "gelu_pytorch_tanh", "gelu_new":
		return tensor.Tensor.TanhGELU, nil
	case "quick_gelu":
		return tensor.Tensor.QuickGELU, nil
	}
	return nil, unimplemented(key, name)
}

// readStopTokens returns the end-of-sequence ids of generation_config.json, which is optional.
func readStopTokens(dir string) ([]int, error) {
	path := filepath.Join(dir, "generation_config.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var many struct {
		IDs []int `json:"eos_token_id"`
	}
	if json.Unmarshal(data, &many) == nil {
		return many.IDs, nil
	}
	var one struct {
		ID int `json:"eos_token_id"`
	}
	if err := json.Unmarshal(data, &one); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []int{one.ID}, nil
}

// readEndTokens returns the tokens that tokenizer_config.json starts and ends a sequence with.
func readEndTokens(dir string) (start, end string, err error) {
	var settings map[string]any
	if err := jsonfile.Read(filepath.Join(dir, "tokenizer_config.json"), &settings); err != nil {
		return "", "", err
	}
	spelling := func(key string) string {
		if described, ok := settings[key].(map[string]any); ok {
			return fmt.Sprint(described["content"])
		}
		return fmt.Sprint(settings[key])
	}
	return spelling("bos_token"), spelling("eos_token"), nil
}
