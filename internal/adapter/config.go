package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Config is the part of PEFT's LoraConfig that Fovea implements.
type Config struct {
	Base           string   `json:"base_model_name_or_path"`
	Rank           int      `json:"r"`
	Alpha          float64  `json:"lora_alpha"`
	Dropout        float64  `json:"lora_dropout"`
	RankStabilized bool     `json:"use_rslora"`
	Targets        Targets  `json:"target_modules"`
	TrainedInFull  []string `json:"modules_to_save"`

	Ranks  Overrides `json:"rank_pattern,omitempty"`
	Alphas Overrides `json:"alpha_pattern,omitempty"`

	// These narrow Targets: to some numbered layers, in lists of modules with one of some names.
	Excluded   Targets           `json:"exclude_modules,omitzero"`
	OnlyLayers oneOrMany[int]    `json:"layers_to_transform,omitempty"`
	LayerLists oneOrMany[string] `json:"layers_pattern,omitempty"`
}

// plainConfig is Config without its JSON methods.
type plainConfig Config

// Scale is the factor on LoRA's update, in a layer that no pattern overrides.
func (c Config) Scale() float64 {
	if c.RankStabilized {
		return c.Alpha / math.Sqrt(float64(c.Rank))
	}
	return c.Alpha / float64(c.Rank)
}

// MarshalJSON writes the config as PEFT reads it.
func (c Config) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Type string `json:"peft_type"`
		plainConfig
	}{"LORA", plainConfig(c)})
}

// UnmarshalJSON reads PEFT's config, and refuses any setting that would change the maths.
func (c *Config) UnmarshalJSON(data []byte) error {
	var settings map[string]any
	var written map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(data, &settings), json.Unmarshal(data, &written)); err != nil {
		return err
	}
	var refused []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !supported(key, settings[key]) {
			refused = append(refused, fmt.Sprintf("%s = %v", key, settings[key]))
		} else if _, isObject := settings[key].(map[string]any); isObject {
			settings[key] = written[key] // in its order
		}
	}
	if refused != nil {
		return fmt.Errorf("not implemented: %s", strings.Join(refused, ", "))
	}
	data, _ = json.Marshal(settings) // which writes 8.0 as 8
	*c = Config{Rank: 8, Alpha: 8}   // PEFT's defaults
	if err := json.Unmarshal(data, (*plainConfig)(c)); err != nil {
		return err
	}
	if c.Rank < 1 {
		return errors.New("r must be at least 1")
	}
	for _, rank := range c.Ranks {
		if rank.Value < 1 || rank.Value != float64(int32(rank.Value)) {
			return fmt.Errorf("rank_pattern gives %s the rank %v, which must be a whole number of at least 1", rank.Pattern, rank.Value)
		}
	}
	return nil
}

// supported accepts what Config holds, what cannot change the maths, and anything that is switched off.
func supported(key string, value any) bool {
	switch key {
	case "base_model_name_or_path", "r", "lora_alpha", "lora_dropout", "use_rslora", "target_modules", "modules_to_save",
		"rank_pattern", "alpha_pattern", "exclude_modules", "layers_to_transform", "layers_pattern",
		"auto_mapping", "eva_config", "inference_mode", "megatron_core", "peft_version", "qalora_group_size", "revision", "task_type":
		return true
	case "peft_type":
		return value == "LORA"
	case "bias":
		return value == "none"
	case "init_lora_weights": // the other ways also change the base's weights
		return value == true || value == false || value == "gaussian" || value == "orthogonal" || value == "eva"
	}
	return slices.Contains([]string{"<nil>", "false", "[]", "map[]"}, fmt.Sprint(value))
}

// Targets picks modules: by a regular expression on the whole path, or else by the path's end.
type Targets struct {
	Pattern string
	Names   []string
}

// MarshalJSON writes a string or a list.
func (t Targets) MarshalJSON() ([]byte, error) {
	if t.Pattern != "" {
		return json.Marshal(t.Pattern)
	}
	return json.Marshal(t.Names)
}

// UnmarshalJSON reads a string or a list.
func (t *Targets) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Pattern)
	}
	return json.Unmarshal(data, &t.Names)
}

// Overrides give some layers another rank or alpha. The first whose pattern matches the end of a layer's path applies.
type Overrides []Override

// Override is a regular expression, and the value for the layers that it matches.
type Override struct {
	Pattern string
	Value   float64
}

// MarshalJSON writes an object whose keys keep their order.
func (o Overrides) MarshalJSON() ([]byte, error) {
	members := make([]string, len(o))
	for i, override := range o {
		key, _ := json.Marshal(override.Pattern)
		members[i] = fmt.Sprintf("%s:%v", key, override.Value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// UnmarshalJSON reads an object in the order of its keys.
func (o *Overrides) UnmarshalJSON(data []byte) error {
	var values map[string]*float64
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	tokens := json.NewDecoder(bytes.NewReader(data))
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if key, isKey := token.(string); isKey && values[key] == nil {
			return fmt.Errorf("the pattern %s has no value", key)
		} else if isKey {
			*o = append(*o, Override{key, *values[key]})
		}
	}
	return nil
}

type oneOrMany[T any] []T

// UnmarshalJSON reads a list, or one value alone.
func (o *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(o))
}
