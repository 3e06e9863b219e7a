package train

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/internal/problems"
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
	// SAM, for Seg, is a Hugging Face name, a folder or [NoSAM]. Left empty, it is the initial
	// adapter's, or else sam-vit-huge for a large model and none for a small one.
	SAM string `yaml:"sam"`

	// Nproc is the number of ranks that the command starts on this machine. With 0, a process joins
	// the job of torchrun or Slurm that started it, if any did; with 1 it never does.
	Nproc int `yaml:"nproc"`
	// RankTimeout is how many seconds the ranks wait for one that is alive and does not answer.
	RankTimeout float64 `yaml:"rank_timeout"`

	MemoryGB        float64 `yaml:"memory_gb"`        // to plan for, on each rank; 0 takes what is free
	RecomputeLayers *int    `yaml:"recompute_layers"` // nil leaves it to the plan

	KeepCheckpoints  int     `yaml:"keep_checkpoints"`   // the last ones; 0 keeps two
	SampleRows       int     `yaml:"sample_rows"`        // validation rows whose replies the run's page shows
	SaveEvery        int     `yaml:"save_every"`         // steps between checkpoints; 0 for none
	ValidateEvery    int     `yaml:"validate_every"`     // steps between validations; 0 for only after the last
	GeneratedRows    int     `yaml:"generated_rows"`     // validation rows on which a proposal adapter's boxes are scored
	MicroBatchTokens int     `yaml:"micro_batch_tokens"` // in one forward pass; 0 leaves it to the plan
	FeatureCacheGB   float64 `yaml:"feature_cache_gb"`   // the disk that cached image features may take
}

// ReadFile overrides the settings that a YAML file names. An unknown key is an error.
func (c *Config) ReadFile(path string) error {
	var settings map[string]any
	before := *c
	err := cmp.Or(readYAML(path, c), readYAML(path, &settings))
	c.follow(before, settings)
	return err
}

// Override changes settings, by their keys in a file. Epochs given without steps clear the steps,
// and for Align the projector's rate follows lr until it is given its own.
func (c *Config) Override(settings map[string]any) error {
	before := *c
	err := override(c, settings)
	c.follow(before, settings)
	return err
}

// follow adjusts the settings that depend on those just given.
func (c *Config) follow(before Config, settings map[string]any) {
	given := func(key string) bool { return settings[key] != nil }
	if given("epochs") && !given("steps") {
		c.Steps = 0
	}
	if c.Role == Align && before.ProjectorLR == before.LR && !given("projector_lr") {
		c.ProjectorLR = c.LR
	}
}

// makePathsAbsolute lets the config that a run saves serve from any folder.
func (c *Config) makePathsAbsolute() (err error) {
	c.Data = slices.Clone(c.Data)
	paths := []*string{&c.Out, &c.Images, &c.InitAdapter}
	for i := range c.Data {
		paths = append(paths, &c.Data[i])
	}
	if _, err := os.Stat(c.SAM); err == nil && c.SAM != NoSAM { // otherwise a Hugging Face name
		paths = append(paths, &c.SAM)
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
	require(slices.Contains(roles, c.Role), "role is %q, and must be one of %v", c.Role, roles)
	require(c.Schedule == Cosine || c.Schedule == Linear, "schedule is %q, and must be cosine or linear", c.Schedule)
	require(c.Role != Align || c.Resampler || c.ProjectorLR > 0, "align needs resampler, or a projector_lr above 0")
	require(c.Beta2 >= 0 && c.Beta2 < 1, "beta2 is %v, and must be at least 0 and below 1", c.Beta2)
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
	within("nproc", float64(c.Nproc), 0, 1024)
	within("rank_timeout", c.RankTimeout, 0, 1e6)
	within("memory_gb", c.MemoryGB, 0, 1e6)
	require(c.RecomputeLayers == nil || *c.RecomputeLayers >= 0, "recompute_layers cannot be negative")
	within("keep_checkpoints", float64(c.KeepCheckpoints), 0, 1e6)
	within("sample_rows", float64(c.SampleRows), 0, 100)
	within("save_every", float64(c.SaveEvery), 0, 1e9)
	within("validate_every", float64(c.ValidateEvery), 0, 1e9)
	within("generated_rows", float64(c.GeneratedRows), 0, 1e9)
	within("micro_batch_tokens", float64(c.MicroBatchTokens), 0, 1e6)
	within("feature_cache_gb", c.FeatureCacheGB, 0, 1e6)
	return problems.Report("bad settings", faults)
}
