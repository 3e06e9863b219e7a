package model

import (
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

// squareSide is the side of a square, written as one number or as two that are equal.
type squareSide int

func (s *squareSide) UnmarshalJSON(data []byte) error {
	if both := []int{}; json.Unmarshal(data, &both) == nil && len(both) == 2 && both[0] == both[1] {
		*s = squareSide(both[0])
		return nil
	}
	return json.Unmarshal(data, (*int)(s))
}

var errNoTower = errors.New("vision_config's sizes do not describe a model")

// visionConfig is what transformers' configs of vision transformers have in common.
type visionConfig struct {
	Type       string     `json:"model_type"`
	ImageSize  squareSide `json:"image_size"`
	PatchSize  squareSide `json:"patch_size"`
	Width      int        `json:"hidden_size"`
	MLPWidth   int        `json:"intermediate_size"`
	Layers     int        `json:"num_hidden_layers"`
	Heads      int        `json:"num_attention_heads"`
	Activation string     `json:"hidden_act"`
	NormEps    float64    `json:"layer_norm_eps"`
	MLPRatio   float64    `json:"mlp_ratio"` // DINOv2's, in place of MLPWidth
	SwiGLU     bool       `json:"use_swiglu_ffn"`
}

func (c visionConfig) vit() (vitConfig, error) {
	if !nn.Plausible(int(c.ImageSize), int(c.PatchSize), c.Layers, c.Heads) || c.Width%c.Heads != 0 {
		return vitConfig{}, errNoTower
	}
	act, err := activationNamed("vision_config.hidden_act", c.Activation)
	return vitConfig{
		imageSize: int(c.ImageSize), patchSize: int(c.PatchSize), width: c.Width, mlpWidth: c.MLPWidth,
		heads: c.Heads, layers: c.Layers, normEps: c.NormEps, activation: act, names: clipNames,
	}, err
}

func activationNamed(key, name string) (activation, error) {
	switch name {
	case "gelu":
		return tensor.Tensor.GELU, nil
	case "gelu_pytorch_tanh", "gelu_new":
		return tensor.Tensor.TanhGELU, nil
	case "silu":
		return tensor.Tensor.SiLU, nil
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
