package picture

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// config holds the settings of a transformers image processor. Its other keys leave the pixels
// of a single image as they are.
type config struct {
	Type          string   `json:"image_processor_type"`
	DoResize      bool     `json:"do_resize"`
	Size          extent   `json:"size"`
	Resample      Filter   `json:"resample"`
	DoCenterCrop  bool     `json:"do_center_crop"`
	CropSize      extent   `json:"crop_size"`
	DoPad         bool     `json:"do_pad"`
	PadSize       extent   `json:"pad_size"`
	DoSplit       bool     `json:"do_image_splitting"`
	MaxImageSize  extent   `json:"max_image_size"`
	DoRescale     bool     `json:"do_rescale"`
	RescaleFactor float64  `json:"rescale_factor"`
	DoNormalize   bool     `json:"do_normalize"`
	Mean          channels `json:"image_mean"`
	Std           channels `json:"image_std"`
	Pinpoints     [][2]int `json:"image_grid_pinpoints"` // heights and widths
	MinTiles      int      `json:"min_patches"`
	MaxTiles      int      `json:"max_patches"`
	MinPixels     int      `json:"min_pixels"`
	MaxPixels     int      `json:"max_pixels"`
	PatchSize     int      `json:"patch_size"`
	MergeSize     int      `json:"merge_size"`
}

func load[P any](dir string, interpret func(config) (P, error), defaults config) (P, error) {
	var none P
	path, settings, err := findSettings(dir)
	if err != nil {
		return none, err
	}
	c := defaults
	if err := json.Unmarshal(settings, &c); err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	p, err := interpret(c)
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// findSettings prefers the nested settings that transformers 5 saves, as transformers does.
func findSettings(dir string) (path string, settings []byte, err error) {
	path = filepath.Join(dir, "processor_config.json")
	data, err := os.ReadFile(path)
	if err == nil {
		var processor struct {
			Image json.RawMessage `json:"image_processor"`
		}
		if err := json.Unmarshal(data, &processor); err != nil {
			return "", nil, fmt.Errorf("%s: %w", path, err)
		}
		if processor.Image != nil && string(processor.Image) != "null" {
			return path, processor.Image, nil
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}

	path = filepath.Join(dir, "preprocessor_config.json")
	settings, err = os.ReadFile(path)
	if err != nil {
		return "", nil, fmt.Errorf("reading the image settings: %w", err)
	}
	return path, settings, nil
}

// shared interprets the settings that every family has, given the family's processor classes.
func (c config) shared(classes ...string) (Preprocessor, error) {
	p := Preprocessor{Filter: c.Resample, Rescale: 1, Std: channels{1, 1, 1}}
	if c.DoRescale {
		p.Rescale = c.RescaleFactor
	}
	if c.DoNormalize {
		p.Mean, p.Std = c.Mean, c.Std
	}
	class := strings.TrimSuffix(strings.TrimSuffix(c.Type, "Fast"), "Pil")
	if class != "" && !slices.Contains(classes, class) {
		return p, notImplemented("image_processor_type", c.Type, strings.Join(classes, " or "))
	}
	if _, ok := kernels[p.Filter]; !ok {
		return p, notImplemented("resample", c.Resample, "1 (Lanczos), 2 (bilinear) or 3 (bicubic)")
	}
	if slices.Contains(p.Std[:], 0) {
		return p, errors.New("image_std holds a zero")
	}
	return p, nil
}

func notImplemented(key string, value any, allowed string) error {
	spelled, _ := json.Marshal(value) // it was read from JSON
	return fmt.Errorf("%s = %s is not implemented: it must be %s", key, spelled, allowed)
}

// extent is one of transformers' size settings, such as {"shortest_edge": 336}.
type extent map[string]int

// UnmarshalJSON replaces the default as a whole, and reads the bare number of older checkpoints.
func (e *extent) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var side int
	if json.Unmarshal(data, &side) == nil {
		*e = extent{"height": side, "width": side}
		return nil
	}
	var sides map[string]*int
	if err := json.Unmarshal(data, &sides); err != nil {
		return err
	}
	*e = extent{}
	for name, side := range sides {
		if side != nil {
			(*e)[name] = *side
		}
	}
	return nil
}

// squareSide returns the side to which e brings a square image, or 0 if that is not known.
func (e extent) squareSide() int {
	switch {
	case len(e) == 1:
		return e["shortest_edge"]
	case len(e) == 2 && e["height"] == e["width"]:
		return e["height"]
	}
	return 0
}

// channels is a value for each of red, green and blue.
type channels [3]float64

// UnmarshalJSON reads three numbers, or one for all channels.
func (c *channels) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var all float64
	if json.Unmarshal(data, &all) == nil {
		*c = channels{all, all, all}
		return nil
	}
	var each []float64
	if err := json.Unmarshal(data, &each); err != nil || len(each) != len(c) {
		return fmt.Errorf("image_mean and image_std take one number or a list of three, not %s", data)
	}
	*c = channels(each)
	return nil
}
