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
	names                  vitNames
}

// vitNames are where a checkpoint keeps a vision transformer's tensors.
type vitNames struct {
	patch, class, position                            string
	batched                                           bool // the class token and the positions are stored with leading dimensions of 1
	layers                                            string
	attentionNorm, query, key, value, output, mlpNorm string
	attentionGain, mlpGain                            string // empty where there is no layer scale
}

var (
	clipNames = vitNames{
		patch: "patch_embedding", class: "class_embedding", position: "position_embedding.weight", layers: "encoder.layers",
		attentionNorm: "layer_norm1", mlpNorm: "layer_norm2",
		query: "self_attn.q_proj", key: "self_attn.k_proj", value: "self_attn.v_proj", output: "self_attn.out_proj",
	}
	dinoNames = vitNames{
		patch: "patch_embeddings.projection", class: "cls_token", position: "position_embeddings", batched: true, layers: "encoder.layer",
		attentionNorm: "norm1", mlpNorm: "norm2", attentionGain: "layer_scale1.lambda1", mlpGain: "layer_scale2.lambda1",
		query: "attention.attention.query", key: "attention.attention.key", value: "attention.attention.value", output: "attention.output.dense",
	}
)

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
	attentionGain, mlpGain    *nn.Param
}

func newViT(c vitConfig, w nn.Weights) *vit {
	embeddings, names := w.In("embeddings"), c.names
	embeddings.Skip("position_ids")
	v := &vit{vitConfig: c, patch: embeddings.PatchLinear(names.patch, channels, c.patchSize, c.width, c.patchBias)}
	classShape, positionShape := []int{c.width}, []int{c.side() * c.side(), c.width}
	if c.classToken {
		positionShape[0]++
	}
	if names.batched {
		classShape, positionShape = []int{1, 1, c.width}, append([]int{1}, positionShape...)
	}
	if c.classToken {
		v.class = embeddings.Param(names.class, classShape...)
	}
	v.position = embeddings.Param(names.position, positionShape...)
	if c.inputNorm != "" {
		v.before = w.LayerNorm(c.inputNorm, c.width, c.normEps)
	}
	if c.outputNorm != "" {
		v.after = w.LayerNorm(c.outputNorm, c.width, c.normEps)
	}
	for i := range c.layers {
		v.blocks = append(v.blocks, newViTBlock(c, w.In(names.layers, i)))
	}
	return v
}

func newViTBlock(c vitConfig, w nn.Weights) vitBlock {
	names := c.names
	block := vitBlock{
		attentionNorm: w.LayerNorm(names.attentionNorm, c.width, c.normEps),
		query:         w.Linear(names.query, c.width, c.width, true),
		key:           w.Linear(names.key, c.width, c.width, true),
		value:         w.Linear(names.value, c.width, c.width, true),
		output:        w.Linear(names.output, c.width, c.width, true),
		mlpNorm:       w.LayerNorm(names.mlpNorm, c.width, c.normEps),
		up:            w.Linear("mlp.fc1", c.width, c.mlpWidth, true),
		down:          w.Linear("mlp.fc2", c.mlpWidth, c.width, true),
	}
	if names.attentionGain != "" {
		block.attentionGain, block.mlpGain = w.Param(names.attentionGain, c.width), w.Param(names.mlpGain, c.width)
	}
	return block
}

// forward turns pixels [tiles, 3, size, size] into patch features [tiles, patches, width].
func (v *vit) forward(adapter nn.Adapter, pixels tensor.Tensor) tensor.Tensor {
	tiles, patches := pixels.Size(0), v.side()*v.side()
	byTile := func(x tensor.Tensor) tensor.Tensor { return x.Reshape(tiles, -1, v.width) }
	x := tensor.Chain(v.before.Forward(v.embed(adapter, pixels)), v.layers, func(i int, x tensor.Tensor) tensor.Tensor {
		block := &v.blocks[i]

		h := block.attentionNorm.Forward(x)
		q, k, values := block.query.Forward(adapter, h), block.key.Forward(adapter, h), block.value.Forward(adapter, h)
		mixed := nn.AttendAll(v.heads, byTile(q), byTile(k), byTile(values)).Reshape(-1, v.width)
		x = addResidual(x, block.output.Forward(adapter, mixed), block.attentionGain)

		h = v.activation(block.up.Forward(adapter, block.mlpNorm.Forward(x)))
		return addResidual(x, block.down.Forward(adapter, h), block.mlpGain)
	})
	return v.after.Forward(x).Reshape(tiles, -1, v.width).Narrow(1, -patches, patches) // without the class token
}

func addResidual(x, change tensor.Tensor, gain *nn.Param) tensor.Tensor {
	if gain == nil {
		return change.AddInPlace(x)
	}
	return x.AddMul(change, gain.Tensor)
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
