package model

import (
	"context"
	"image"
)

// Facts describe a checkpoint that Fovea supports.
type Facts struct {
	Name   string `json:"name"`
	Family string `json:"family"`
	Layout string `json:"layout"` // transformers or original
	// WeightsChecked is false for a model that is on the Hub or has a part there, of which only the settings are fetched.
	WeightsChecked bool `json:"weights_checked"`

	Weights      int    `json:"weights"` // that are run
	Decoder      string `json:"decoder"`
	Layers       int    `json:"layers"`
	Width        int    `json:"width"`
	Context      int    `json:"context"`
	PromptFormat string `json:"prompt_format"`

	TileSize      int `json:"tile_size"`
	TokensPerTile int `json:"tokens_per_tile"`
	// PhotoTokens are those of a photo of [UsualPhoto]'s size, shown in detail.
	PhotoTokens int `json:"photo_tokens"`
	// CachePerToken counts the keys and values that generation keeps for a token.
	CachePerToken int `json:"cache_values_per_token"`
	// LoRAPerRank counts the weights that each rank of LoRA adds to the decoder.
	LoRAPerRank int `json:"lora_weights_per_rank"`
}

// UsualPhoto is the size that [Facts] counts tokens for.
var UsualPhoto = image.Pt(1024, 768)

// Inspect describes a model, or says why it is not supported. It downloads no weights.
func Inspect(ctx context.Context, nameOrDir string) (Facts, error) {
	m, err := open(ctx, nameOrDir, checkpoint{inspecting: true})
	if err != nil {
		return Facts{}, err
	}
	defer m.Close()
	d := m.Decoder
	facts := Facts{
		Name: m.Name, Family: m.family.name, Layout: "transformers", WeightsChecked: !m.settingsOnly,
		Weights: m.Weights(), Decoder: d.Type, Layers: d.Layers, Width: d.Width, Context: d.Context, PromptFormat: m.template.Name,
		TileSize: m.Preprocessor.Size, TokensPerTile: m.TokensPerTile(), PhotoTokens: m.imageTokens(UsualPhoto),
		CachePerToken: 2 * d.Layers * d.KVHeads * d.HeadSize,
	}
	if m.original {
		facts.Layout = "original"
	}
	_, _, decoder := m.parts()
	for _, linear := range decoder.Linears() {
		facts.LoRAPerRank += linear.In + linear.Out
	}
	return facts, nil
}
