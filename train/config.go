package train

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/problems"
)

// Role is what an adapter is trained for.
type Role string

// The roles that can be trained.
const (
	// Switch answers what it can see, and otherwise refuses with the missing objects and clues.
	Switch Role = "switch"
	// SFT is plain supervised fine-tuning on conversations.
	SFT Role = "sft"
)

// Config describes a run. Start from [Defaults], since no zero value stands for a default.
type Config struct {
	Recipe      `yaml:",inline"`
	Model       string   `yaml:"model"`        // a Hugging Face name or a folder
	Data        []string `yaml:"data"`         // dataset folders
	Images      string   `yaml:"images"`       // where the datasets' images are now, if they have moved
	Out         string   `yaml:"out"`          // the run's folder
	Device      string   `yaml:"device"`       // auto, cpu, cuda or cuda:N
	DType       string   `yaml:"dtype"`        // auto, float32, bfloat16 or float16
	SkipInvalid bool     `yaml:"skip_invalid"` // leave out bad rows, instead of failing

	SaveEvery        int     `yaml:"save_every"`         // steps between checkpoints; 0 for none
	ValidateEvery    int     `yaml:"validate_every"`     // steps between validations; 0 for only after the last
	MicroBatchTokens int     `yaml:"micro_batch_tokens"` // in one forward pass; 0 chooses by device
	FeatureCacheGB   float64 `yaml:"feature_cache_gb"`   // the disk that cached image features may take
}

// Recipe holds the settings that decide what is learned. A resumed run must have the same.
type Recipe struct {
	Role Role `yaml:"role"`
	// InitAdapter is an adapter to go on from. Its rank, alpha and trained layers then apply.
	InitAdapter string `yaml:"init_adapter"`

	Steps     int    `yaml:"steps"` // 0 runs for Epochs
	Epochs    int    `yaml:"epochs"`
	BatchSize int    `yaml:"batch_size"` // samples in an optimizer step
	GroupSize int    `yaml:"group_size"` // the most rows on one image that stay together in the shuffle
	Shuffle   bool   `yaml:"shuffle"`
	Seed      uint64 `yaml:"seed"`

	MaxLength   int  `yaml:"max_length"`   // tokens in a sample, with its images
	SplitImages bool `yaml:"split_images"` // also show an image in tiles, if the model can

	Rank    int     `yaml:"rank"`
	Alpha   float64 `yaml:"alpha"` // 0 for twice the rank
	Dropout float64 `yaml:"dropout"`

	LR          float64 `yaml:"lr"`
	ProjectorLR float64 `yaml:"projector_lr"` // 0 freezes the projector
	Warmup      float64 `yaml:"warmup"`       // the share of steps before the cosine decay
	WeightDecay float64 `yaml:"weight_decay"`
	ClipNorm    float64 `yaml:"clip_norm"` // 0 for no clipping
}

// largeDecoder is the number of weights from which a model gets the paper's recipe.
const largeDecoder = 3e9

// Defaults returns the settings for training a role on a model, which is downloaded if need be.
// Set Data and Out, and it is ready for [Run].
func Defaults(ctx context.Context, role Role, nameOrDir string, log io.Writer) (Config, error) {
	m, err := model.Open(ctx, nameOrDir, log)
	if err != nil {
		return Config{}, err
	}
	defer m.Close()
	recipe := recipeFor(role, m.DecoderWeights())
	recipe.MaxLength = min(recipe.MaxLength, m.Decoder.Context)
	// FAST's System 1 is one cheap look, so only plain fine-tuning keeps a model's tiling.
	recipe.SplitImages = role == SFT && m.Preprocessor.Split
	return Config{Recipe: recipe, Model: m.Name, Device: "auto", DType: "auto", SaveEvery: 500, FeatureCacheGB: 16}, nil
}

// recipeFor returns the FAST paper's recipe, which is LLaVA-1.5's, or a lighter one for a small model.
func recipeFor(role Role, decoderWeights int) Recipe {
	r := Recipe{
		Role: role, Epochs: 1, BatchSize: 128, GroupSize: 8, Shuffle: true, MaxLength: 2048,
		Rank: 128, Dropout: 0.05, LR: 2e-4, ProjectorLR: 2e-5, Warmup: 0.03, ClipNorm: 1,
	}
	if decoderWeights < largeDecoder {
		r.BatchSize, r.Rank, r.Dropout, r.LR = 8, 16, 0, 4e-4
	}
	return r
}

// ReadFile overrides the settings that a YAML file names. An unknown key is an error.
func (c *Config) ReadFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := c.decode(data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *Config) decode(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return errors.New("settings follow a second ---, and a config is one document")
	}

	// The decoder would cut epochs: 1.9 down to 1.
	var written map[string]any
	if err := yaml.Unmarshal(data, &written); err != nil {
		return err
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Config]()) {
		key, kind := field.Tag.Get("yaml"), field.Type.Kind()
		if number, ok := written[key].(float64); ok && kind != reflect.Float64 && kind != reflect.String && number != math.Trunc(number) {
			return fmt.Errorf("%s is %v, and must be a whole number", key, number)
		}
	}
	return nil
}

// makePathsAbsolute lets the config that a run saves serve from any folder.
func (c *Config) makePathsAbsolute() (err error) {
	c.Data = slices.Clone(c.Data)
	paths := []*string{&c.Out, &c.Images, &c.InitAdapter}
	for i := range c.Data {
		paths = append(paths, &c.Data[i])
	}
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

func (c *Config) check() error {
	var faults []string
	require := func(ok bool, fault string, values ...any) {
		if !ok {
			faults = append(faults, fmt.Sprintf(fault, values...))
		}
	}
	within := func(key string, value, least, most float64) {
		require(value >= least && value <= most, "%s is %v, and must be from %v to %v", key, value, least, most)
	}
	require(c.Role == Switch || c.Role == SFT, "role is %q, and must be switch or sft", c.Role)
	require(len(c.Data) > 0, "data names no dataset")
	require(c.Out != "", "out names no folder")
	require(c.LR > 0 && c.LR <= 1, "lr is %v, and must be above 0 and at most 1", c.LR)
	require(c.Dropout >= 0 && c.Dropout < 1, "dropout is %v, and must be at least 0 and below 1", c.Dropout)
	within("steps", float64(c.Steps), 0, 1e9)
	within("epochs", float64(c.Epochs), 1, 1e5)
	within("batch_size", float64(c.BatchSize), 1, 1e5)
	within("group_size", float64(c.GroupSize), 1, 1e5)
	within("max_length", float64(c.MaxLength), 2, 1e6)
	within("rank", float64(c.Rank), 1, 4096)
	within("alpha", c.Alpha, 0, 1e5)
	within("projector_lr", c.ProjectorLR, 0, 1)
	within("warmup", c.Warmup, 0, 1)
	within("weight_decay", c.WeightDecay, 0, 1e3)
	within("clip_norm", c.ClipNorm, 0, math.Inf(1))
	within("save_every", float64(c.SaveEvery), 0, 1e9)
	within("validate_every", float64(c.ValidateEvery), 0, 1e9)
	within("micro_batch_tokens", float64(c.MicroBatchTokens), 0, 1e6)
	within("feature_cache_gb", c.FeatureCacheGB, 0, 1e6)
	return problems.Report("bad settings", faults)
}
