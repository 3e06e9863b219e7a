package train

import (
	"context"
	"io"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
)

// Role is what an adapter is trained for.
type Role string

// The roles that can be trained.
const (
	// Switch answers what it can see, and otherwise refuses with the missing objects and clues.
	Switch Role = "switch"
	// Proposal finds the region that a clue points to, and the boxes in it.
	Proposal Role = "proposal"
	// Seg draws masks, through the token [SEG] and SAM's mask decoder.
	Seg Role = "seg"
	// Align trains the projector and the resampler on captions, with the decoder frozen.
	Align Role = "align"
	// SFT is plain supervised fine-tuning on conversations.
	SFT Role = "sft"
)

var roles = []Role{Switch, Proposal, Seg, Align, SFT}

// Schedule is how the learning rate falls to 0 after its warm-up.
type Schedule string

// The schedules.
const (
	Cosine Schedule = "cosine"
	Linear Schedule = "linear"
)

// NoSAM is the [Config.SAM] that trains a new mask decoder on the base model's own image features.
const NoSAM = "none"

// Recipe holds the settings that decide what is learned. A resumed run must have the same.
type Recipe struct {
	Role Role `yaml:"role"`
	// InitAdapter is an adapter to go on from. Its rank, alpha and trained layers then apply.
	// An aligned one gives its projector and resampler, and LoRA starts afresh.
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

	Resampler bool `yaml:"resampler"` // add a resampler for close-ups, if the initial adapter has none

	LR          float64  `yaml:"lr"`
	ProjectorLR float64  `yaml:"projector_lr"` // 0 freezes the projector; outside Align, the resampler's too
	Warmup      float64  `yaml:"warmup"`       // the share of steps before the decay
	Schedule    Schedule `yaml:"schedule"`
	Beta2       float64  `yaml:"beta2"`
	WeightDecay float64  `yaml:"weight_decay"`
	ClipNorm    float64  `yaml:"clip_norm"` // 0 for no clipping
}

// largeDecoder is the number of weights from which a model gets the paper's recipes.
const largeDecoder = 3e9

// defaultRankTimeout leaves time to load or to save a large model on a slow shared disk.
const defaultRankTimeout = 900

// Defaults returns the settings for training a role on a model, which is downloaded if need be.
// Set Data and Out, and it is ready for [Run].
func Defaults(ctx context.Context, role Role, nameOrDir string, log io.Writer) (Config, error) {
	m, err := model.Open(ctx, nameOrDir, log)
	if err != nil {
		return Config{}, err
	}
	defer m.Close()
	return defaultsFor(role, m), nil
}

func defaultsFor(role Role, m *model.Model) Config {
	recipe := recipeFor(role, m.DecoderWeights())
	// FAST's System 1 is one cheap look, so only plain fine-tuning keeps a model's tiling.
	recipe.SplitImages = role == SFT && m.Preprocessor.Split
	if recipe.SplitImages { // one photo in detail can be longer than the recipe's limit
		recipe.MaxLength += m.DetailTokens()
	}
	recipe.MaxLength = min(recipe.MaxLength, m.Decoder.Context)
	return Config{
		Recipe: recipe, Model: m.Name, Device: "auto", DType: "auto", SaveEvery: 500, GeneratedRows: 200, FeatureCacheGB: 16,
		RankTimeout: defaultRankTimeout, KeepCheckpoints: keptCheckpoints, SampleRows: 4,
	}
}

// recipeFor returns the FAST paper's recipe, which is LLaVA-1.5's or LISA's, or a lighter one for a small model.
func recipeFor(role Role, decoderWeights int) Recipe {
	r := Recipe{
		Role: role, Epochs: 1, BatchSize: 128, GroupSize: 8, Shuffle: true, MaxLength: 2048,
		Rank: 128, Dropout: 0.05,
		LR: 2e-4, ProjectorLR: 2e-5, Warmup: 0.03, Schedule: Cosine, Beta2: 0.999, ClipNorm: 1,
	}
	large := decoderWeights >= largeDecoder
	if !large {
		r.BatchSize, r.Rank, r.Dropout, r.LR = 8, 16, 0, 4e-4
	}
	switch role {
	case Align:
		r.BatchSize, r.LR, r.ProjectorLR, r.Dropout, r.Resampler = 2*r.BatchSize, 1e-3, 1e-3, 0, true
	case Seg:
		r.ProjectorLR, r.Schedule, r.Beta2 = 0, Linear, 0.95
		if large {
			r.Steps, r.Warmup, r.LR = 10_000, 0.01, 3e-4
		}
	}
	return r
}

// samFor returns LISA's SAM, or none for a small model.
func samFor(decoderWeights int) string {
	if decoderWeights < largeDecoder {
		return NoSAM
	}
	return "facebook/sam-vit-huge"
}

// resamplerFor returns the size of V*'s resampler, or a smaller one for a small model.
func resamplerFor(decoderWeights int) *adapter.Resampler {
	if decoderWeights < largeDecoder {
		return &adapter.Resampler{Tokens: 32, Layers: 2, Heads: 4, HeadSize: 48}
	}
	return &adapter.Resampler{Tokens: 32, Layers: 6, Heads: 16, HeadSize: 96}
}
