package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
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
}

// plainConfig is Config without its JSON methods.
type plainConfig Config

// Scale is the factor on LoRA's update.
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
	if err := json.Unmarshal(data, &settings); err != nil {
		return err
	}
	var refused []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !supported(key, settings[key]) {
			refused = append(refused, fmt.Sprintf("%s = %v", key, settings[key]))
		}
	}
	if refused != nil {
		return fmt.Errorf("not implemented: %s", strings.Join(refused, ", "))
	}
	*c = Config{Rank: 8, Alpha: 8} // PEFT's defaults
	if err := json.Unmarshal(data, (*plainConfig)(c)); err != nil {
		return err
	}
	if c.Rank < 1 {
		return errors.New("r must be at least 1")
	}
	return nil
}

// supported accepts what Config holds, what cannot change the maths, and anything that is switched off.
func supported(key string, value any) bool {
	switch key {
	case "base_model_name_or_path", "r", "lora_alpha", "lora_dropout", "use_rslora", "target_modules", "modules_to_save",
		"auto_mapping", "inference_mode", "megatron_core", "peft_version", "qalora_group_size", "revision", "task_type":
		return true
	case "peft_type":
		return value == "LORA"
	case "bias":
		return value == "none"
	case "init_lora_weights": // the other ways also change the base's weights
		return value == true || value == false || value == "gaussian"
	}
	return slices.Contains([]string{"<nil>", "false", "[]", "map[]"}, fmt.Sprint(value))
}

// Targets picks the layers that have LoRA: by a regular expression on the whole path, or else by the path's end.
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

// Select returns the paths that are targets.
func (t Targets) Select(paths []string) ([]string, error) {
	if t.Pattern == "" {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			return !slices.ContainsFunc(t.Names, func(name string) bool { return strings.HasSuffix("."+path, "."+name) })
		}), nil
	}
	pattern, err := regexp2.Compile(`\A(?:` + t.Pattern + `)\z`) // PEFT's patterns often look ahead
	if err != nil {
		return nil, fmt.Errorf("target_modules: %w", err)
	}
	pattern.MatchTimeout = time.Second
	var selected []string
	for _, path := range paths {
		if matches, err := pattern.MatchString(path); err != nil {
			return nil, fmt.Errorf("target_modules: %w", err)
		} else if matches {
			selected = append(selected, path)
		}
	}
	return selected, nil
}
