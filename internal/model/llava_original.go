package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/safetensors"
)

// originalLLaVANames turn the names in LLaVA's own checkpoints and LoRA folders into transformers'.
var originalLLaVANames = [][2]string{
	{"model.mm_projector.0.", "model.multi_modal_projector.linear_1."},
	{"model.mm_projector.2.", "model.multi_modal_projector.linear_2."},
	{"model.vision_tower.vision_tower.", "model.vision_tower."},
	{"model.embed_tokens.", "model.language_model.embed_tokens."},
	{"model.layers.", "model.language_model.layers."},
	{"model.norm.", "model.language_model.norm."},
}

// translateLLaVA reads the layout of liuhaotian/llava-v1.5-7b: a Llama with a projector, which only names its CLIP.
func translateLLaVA(ctx context.Context, c *checkpoint) error {
	own := struct {
		Tower     string `json:"mm_vision_tower"`
		Projector string `json:"mm_projector_type"`
		Layer     int    `json:"mm_vision_select_layer"`
		Features  string `json:"mm_vision_select_feature"`
		Aspect    string `json:"image_aspect_ratio"`
		Framed    bool   `json:"mm_use_im_start_end"`
	}{Projector: "linear", Layer: -2, Features: "patch", Aspect: "pad"}
	var text settings
	if err := cmp.Or(json.Unmarshal(c.config, &own), json.Unmarshal(c.config, &text)); err != nil {
		return err
	}
	switch {
	case own.Projector != "mlp2x_gelu":
		return unimplemented("mm_projector_type", own.Projector)
	case own.Features != "patch":
		return unimplemented("mm_vision_select_feature", own.Features)
	case own.Aspect != "pad":
		return fmt.Errorf("%w; LLaVA-NeXT runs in transformers' layout", unimplemented("image_aspect_ratio", own.Aspect))
	case own.Framed:
		return unimplemented("mm_use_im_start_end", true)
	}
	vision, err := c.addCLIP(ctx, own.Tower)
	if err != nil {
		return fmt.Errorf("its mm_vision_tower: %w", err)
	}
	text["model_type"] = "llama"
	if c.config, err = json.Marshal(settings{"text_config": text, "vision_config": vision, "vision_feature_layer": own.Layer}); err != nil || c.lora == "" {
		return err
	}
	extras, err := c.keep(safetensors.Open(filepath.Join(c.lora, adapter.LLaVAExtras)))
	for name, stored := range extras {
		if _, rest, found := strings.Cut(name, "model.mm_projector."); found {
			c.tensors["model.mm_projector."+rest] = stored
		}
	}
	return err
}

// addCLIP takes the preprocessor of a CLIP, and its weights unless the checkpoint has its own. It returns its vision_config.
func (c *checkpoint) addCLIP(ctx context.Context, name string) (settings, error) {
	if beside := filepath.Join(c.dir, name); !filepath.IsAbs(name) {
		if _, err := os.Stat(beside); err == nil {
			name = beside
		}
	}
	dir, tensors, err := c.fetch(ctx, name)
	if err != nil {
		return nil, err
	}
	if _, tuned := c.tensors["model.vision_tower.vision_tower.vision_model.embeddings.class_embedding"]; !tuned {
		for name, stored := range within(tensors, "vision_model.") {
			c.tensors["vision_tower."+name] = stored
		}
	}
	var config settings
	preprocessor, err := picture.LoadLLaVA(dir)
	c.preprocessor = &preprocessor
	err = cmp.Or(err, jsonfile.Read(filepath.Join(dir, "config.json"), &config))
	return towerSettings(config), err
}
