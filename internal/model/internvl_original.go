package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

const originalInternVL = "internvl_chat"

// originalInternNames replace parts of the names in InternVL's own checkpoints with transformers'.
var originalInternNames = strings.NewReplacer(
	"vision_model.embeddings.class_embedding", "vision_tower.embeddings.cls_token",
	"vision_model.embeddings.position_embedding", "vision_tower.embeddings.position_embeddings",
	"vision_model.embeddings.patch_embedding", "vision_tower.embeddings.patch_embeddings.projection",
	"vision_model.encoder.layers", "vision_tower.encoder.layer",
	".attn.proj.", ".attention.projection_layer.", ".ls1", ".lambda_1", ".ls2", ".lambda_2",
	".norm1.", ".layernorm_before.", ".norm2.", ".layernorm_after.",
	"mlp1.0.", "multi_modal_projector.layer_norm.", "mlp1.1.", "multi_modal_projector.linear_1.", "mlp1.3.", "multi_modal_projector.linear_2.",
	// InternLM2
	".tok_embeddings.", ".embed_tokens.", "language_model.output.", "language_model.lm_head.",
	".attention.wo.", ".self_attn.o_proj.", ".attention_norm.", ".input_layernorm.", ".ffn_norm.", ".post_attention_layernorm.",
	".feed_forward.w1.", ".mlp.gate_proj.", ".feed_forward.w3.", ".mlp.up_proj.", ".feed_forward.w2.", ".mlp.down_proj.",
)

// translateInternVL reads the layout of OpenGVLab/InternVL2_5-8B.
func translateInternVL(_ context.Context, c *checkpoint) error {
	own := struct {
		Text       settings `json:"llm_config"`
		Vision     settings `json:"vision_config"`
		Downsample float64  `json:"downsample_ratio"`
		Layer      int      `json:"select_layer"`
		Shuffle    string   `json:"ps_version"`
		Template   string   `json:"template"`
		Side       int      `json:"force_image_size"`
		Tiled      bool     `json:"dynamic_image_size"`
		Thumbnail  bool     `json:"use_thumbnail"`
		Least      int      `json:"min_dynamic_patch"`
		Most       int      `json:"max_dynamic_patch"`
	}{Text: settings{}, Vision: settings{}, Downsample: 0.5, Layer: -1, Shuffle: "v1", Side: 448, Least: 1, Most: 6}
	if err := json.Unmarshal(c.config, &own); err != nil {
		return err
	}
	switch {
	case own.Text == nil || own.Vision == nil:
		return unimplemented("llm_config or vision_config", "null")
	case own.Shuffle != "v2":
		return unimplemented("ps_version", own.Shuffle)
	case !slices.Contains([]string{"internvl2_5", "internlm2-chat", "Hermes-2"}, own.Template):
		return unimplemented("template", own.Template)
	case own.Tiled && !own.Thumbnail:
		return unimplemented("use_thumbnail", false)
	}
	preprocessor, err := picture.OriginalInternVL(own.Side, own.Least, own.Most)
	preprocessor.Split, c.preprocessor = own.Tiled, &preprocessor

	own.Vision["attention_bias"], own.Vision["use_qk_norm"] = own.Vision["qkv_bias"], own.Vision["qk_normalization"]
	if own.Text["model_type"] == "internlm2" { // a Llama under other names
		own.Text["model_type"], own.Text["attention_bias"] = "llama", own.Text["bias"]
	}
	config, badConfig := json.Marshal(settings{
		"text_config": own.Text, "vision_config": own.Vision, "downsample_ratio": own.Downsample,
		"vision_feature_layer": own.Layer,
	})
	text, _ := json.Marshal(own.Text)
	decoder, badDecoder := readDecoder(text, "llama", "qwen2")
	if err := cmp.Or(err, badConfig, badDecoder); err != nil {
		return err
	}
	c.config = config
	return c.unfuse(decoder)
}

// unfuse renames the tensors, and parts those that hold queries, keys and values together.
func (c *checkpoint) unfuse(decoder DecoderConfig) error {
	tensors := map[string]tensor.Stored{}
	for name, stored := range c.tensors {
		fused, module, groups, shares := ".attn.qkv.", ".attention.", 1, []int{1, 1, 1}
		if strings.HasPrefix(name, "language_model.") { // each key head follows the query heads that share it
			fused, module, groups, shares = ".attention.wqkv.", ".self_attn.", decoder.KVHeads, []int{decoder.Heads / decoder.KVHeads, 1, 1}
		}
		layer, ending, isFused := strings.Cut(originalInternNames.Replace(name), fused)
		if !isFused {
			tensors[layer] = stored
			continue
		}
		parts, ok := dealRows(stored, groups, shares)
		if !ok {
			return fmt.Errorf("tensor %s has shape %v, which does not fit the numbers of heads", name, stored.Shape)
		}
		for i, part := range []string{"q_proj.", "k_proj.", "v_proj."} {
			tensors[layer+module+part+ending] = parts[i]
		}
		c.release(stored)
	}
	c.tensors = tensors
	return nil
}

// dealRows parts a tensor whose rows are groups that each hold every part's share in turn.
func dealRows(whole tensor.Stored, groups int, shares []int) (parts []tensor.Stored, ok bool) {
	units := groups * (shares[0] + shares[1] + shares[2])
	if len(whole.Shape) == 0 || whole.Shape[0]%units != 0 {
		return nil, false
	}
	unit, start := len(whole.Data)/units, 0
	for _, share := range shares {
		var pieces [][]byte
		for group := range groups {
			pieces = append(pieces, whole.Data[(group*units/groups+start)*unit:][:share*unit])
		}
		shape := append([]int{whole.Shape[0] / units * groups * share}, whole.Shape[1:]...)
		parts, start = append(parts, tensor.Stored{DType: whole.DType, Shape: shape, Data: slices.Concat(pieces...)}), start+share
	}
	return parts, true
}
