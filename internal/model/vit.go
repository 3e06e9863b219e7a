package model

import (
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

const channels = 3

type activation func(tensor.Tensor) tensor.Tensor

// vitConfig is all that differs between the families' image encoders.
type vitConfig struct {
	imageSize, patchSize   int
	width, mlpWidth, heads int
	layers                 int // that are run, which may be fewer than are stored
	normEps                float64
	activation             activation
	classToken, patchBias  bool
	inputNorm, outputNorm  string // module names; empty where there is none
}

// side is the number of patches along a tile's side.
func (c vitConfig) side() int { return c.imageSize / c.patchSize }

// vit is the image encoder of every family, a vision transformer.
type vit struct {
	vitConfig
	patch           *nn.Linear
	class, position *nn.Param
	before, after   *nn.Norm
	blocks          []vitBlock
}

type vitBlock struct {
	attentionNorm, mlpNorm    *nn.Norm
	query, key, value, output *nn.Linear
	up, down                  *nn.Linear
}

func newViT(c vitConfig, w nn.Weights) *vit {
	embeddings := w.In("embeddings")
	embeddings.Skip("position_ids")
	v := &vit{vitConfig: c, patch: embeddings.PatchLinear("patch_embedding", channels, c.patchSize, c.width, c.patchBias)}
	tokens := c.side() * c.side()
	if c.classToken {
		v.class = embeddings.Param("class_embedding", c.width)
		tokens++
	}
	v.position = embeddings.Param("position_embedding.weight", tokens, c.width)
	if c.inputNorm != "" {
		v.before = w.LayerNorm(c.inputNorm, c.width, c.normEps)
	}
	if c.outputNorm != "" {
		v.after = w.LayerNorm(c.outputNorm, c.width, c.normEps)
	}
	for i := range c.layers {
		layer := w.In("encoder", "layers", i)
		v.blocks = append(v.blocks, vitBlock{
			attentionNorm: layer.LayerNorm("layer_norm1", c.width, c.normEps),
			query:         layer.Linear("self_attn.q_proj", c.width, c.width, true),
			key:           layer.Linear("self_attn.k_proj", c.width, c.width, true),
			value:         layer.Linear("self_attn.v_proj", c.width, c.width, true),
			output:        layer.Linear("self_attn.out_proj", c.width, c.width, true),
			mlpNorm:       layer.LayerNorm("layer_norm2", c.width, c.normEps),
			up:            layer.Linear("mlp.fc1", c.width, c.mlpWidth, true),
			down:          layer.Linear("mlp.fc2", c.mlpWidth, c.width, true),
		})
	}
	return v
}

// forward turns pixels [tiles, 3, size, size] into patch features [tiles, patches, width].
func (v *vit) forward(adapter nn.Adapter, pixels tensor.Tensor) tensor.Tensor {
	tiles, patches := pixels.Size(0), v.side()*v.side()
	byHead := func(x tensor.Tensor) tensor.Tensor {
		return x.Reshape(tiles, -1, v.heads, v.width/v.heads).Transpose(1, 2)
	}
	x := tensor.Chain(v.before.Forward(v.embed(adapter, pixels)), v.layers, func(i int, x tensor.Tensor) tensor.Tensor {
		block := &v.blocks[i]

		h := block.attentionNorm.Forward(x)
		mixed := tensor.Attend(
			byHead(block.query.Forward(adapter, h)),
			byHead(block.key.Forward(adapter, h)),
			byHead(block.value.Forward(adapter, h)),
			tensor.Mask{},
		).Transpose(1, 2).Reshape(-1, v.width)
		x = block.output.Forward(adapter, mixed).AddInPlace(x)

		h = v.activation(block.up.Forward(adapter, block.mlpNorm.Forward(x)))
		return block.down.Forward(adapter, h).AddInPlace(x)
	})
	return v.after.Forward(x).Reshape(tiles, -1, v.width).Narrow(1, -patches, patches) // without the class token
}

// embed returns [tiles × tokens, width]. Pixels beyond the last whole patch are dropped.
func (v *vit) embed(adapter nn.Adapter, pixels tensor.Tensor) tensor.Tensor {
	tiles, side, size := pixels.Size(0), v.side(), v.patchSize
	patches := pixels.Narrow(2, 0, side*size).Narrow(3, 0, side*size).
		Reshape(tiles, channels, side, size, side, size).Permute(0, 2, 4, 1, 3, 5).Reshape(-1, v.patch.In)
	x := v.patch.Forward(adapter, patches).Reshape(tiles, -1, v.width)
	if v.classToken {
		x = tensor.Cat(1, v.class.Expand(tiles, 1, -1), x)
	}
	return x.Add(v.position.Tensor).Reshape(-1, v.width)
}
