package model

import (
	"image"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

const channels = 3

type activation func(tensor.Tensor) tensor.Tensor

// vitConfig is all that differs between the families' image encoders.
type vitConfig struct {
	imageSize, patchSize   int
	frames                 int // of a patch, for an encoder that takes an image as a still video; else 0
	width, mlpWidth, heads int
	layers                 int // that are run, which may be fewer than are stored
	normEps                float64
	rmsNorm                bool
	activation             activation
	classToken, patchBias  bool
	inputNorm, outputNorm  string        // module names; empty where there is none
	windows                *windowConfig // nil for learned positions and full attention
	names                  vitNames
}

// vitNames are where a checkpoint keeps a vision transformer's tensors. A name is empty where there is no such part.
type vitNames struct {
	embeddings, patch, class, position string
	batched                            bool // the class token and the positions are stored with leading dimensions of 1
	layers                             string
	attentionNorm, output, mlpNorm     string
	qkv                                []string // three layers, or one for all
	gate, up, down                     string
	attentionGain, mlpGain             string
}

var (
	clipNames = vitNames{
		embeddings: "embeddings", patch: "patch_embedding", class: "class_embedding", position: "position_embedding.weight",
		layers: "encoder.layers", attentionNorm: "layer_norm1", mlpNorm: "layer_norm2", up: "mlp.fc1", down: "mlp.fc2",
		qkv: []string{"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"}, output: "self_attn.out_proj",
	}
	dinoNames = vitNames{
		embeddings: "embeddings", patch: "patch_embeddings.projection", class: "cls_token", position: "position_embeddings", batched: true,
		layers: "encoder.layer", attentionNorm: "norm1", mlpNorm: "norm2", up: "mlp.fc1", down: "mlp.fc2",
		qkv: []string{"attention.attention.query", "attention.attention.key", "attention.attention.value"}, output: "attention.output.dense",
		attentionGain: "layer_scale1.lambda1", mlpGain: "layer_scale2.lambda1",
	}
)

// side is the number of patches along a square tile's side.
func (c vitConfig) side() int { return c.imageSize / c.patchSize }

func (c vitConfig) norm(w nn.Weights, name string) *nn.Norm {
	switch {
	case name == "":
		return nil
	case c.rmsNorm:
		return w.RMSNorm(name, c.width, c.normEps)
	}
	return w.LayerNorm(name, c.width, c.normEps)
}

// vit is the image encoder of every family, a vision transformer.
type vit struct {
	vitConfig
	patch           *nn.Linear
	class, position *nn.Param
	before, after   *nn.Norm
	blocks          []vitBlock
}

type vitBlock struct {
	attentionNorm, mlpNorm *nn.Norm
	qkv                    []*nn.Linear
	output                 *nn.Linear
	gate, up, down         *nn.Linear
	attentionGain, mlpGain *nn.Param
}

func newViT(c vitConfig, w nn.Weights) *vit {
	embeddings, names := w.In(c.names.embeddings), c.names
	embeddings.Skip("position_ids")
	patchShape := []int{channels, c.patchSize, c.patchSize}
	if c.frames > 0 {
		patchShape = []int{channels, c.frames, c.patchSize, c.patchSize}
	}
	v := &vit{vitConfig: c, patch: embeddings.PatchLinear(names.patch, patchShape, c.width, c.patchBias)}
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
	if names.position != "" {
		v.position = embeddings.Param(names.position, positionShape...)
	}
	v.before, v.after = c.norm(w, c.inputNorm), c.norm(w, c.outputNorm)
	for i := range c.layers {
		v.blocks = append(v.blocks, newViTBlock(c, w.In(names.layers, i)))
	}
	return v
}

func newViTBlock(c vitConfig, w nn.Weights) vitBlock {
	names := c.names
	block := vitBlock{
		attentionNorm: c.norm(w, names.attentionNorm),
		output:        w.Linear(names.output, c.width, c.width, true),
		mlpNorm:       c.norm(w, names.mlpNorm),
		up:            w.Linear(names.up, c.width, c.mlpWidth, true),
		down:          w.Linear(names.down, c.mlpWidth, c.width, true),
	}
	for _, name := range names.qkv {
		block.qkv = append(block.qkv, w.Linear(name, c.width, 3*c.width/len(names.qkv), true))
	}
	if names.gate != "" {
		block.gate = w.Linear(names.gate, c.width, c.mlpWidth, true)
	}
	if names.attentionGain != "" {
		block.attentionGain, block.mlpGain = w.Param(names.attentionGain, c.width), w.Param(names.mlpGain, c.width)
	}
	return block
}

// forward turns pixels [tiles, 3, height, width] into patch features [tiles, patches, width], row by row.
// A tower with windows takes one tile.
func (v *vit) forward(adapter nn.Adapter, pixels tensor.Tensor) tensor.Tensor {
	tiles, patches := pixels.Size(0), image.Pt(pixels.Size(3), pixels.Size(2)).Div(v.patchSize)
	x := v.before.Forward(v.embed(adapter, pixels, patches))
	byTile := func(x tensor.Tensor) tensor.Tensor { return x.Reshape(tiles, -1, v.width) }
	if v.windows != nil {
		w := v.windows.over(patches, x)
		x = v.transform(adapter, x.Rows(w.order), w.attend).Rows(w.back)
	} else {
		x = v.transform(adapter, x, func(_, heads int, q, k, values tensor.Tensor) tensor.Tensor {
			return nn.AttendAll(heads, byTile(q), byTile(k), byTile(values)).Reshape(-1, v.width)
		})
	}
	return byTile(v.after.Forward(x)).Narrow(1, -patches.X*patches.Y, patches.X*patches.Y) // without the class token
}

func (v *vit) transform(adapter nn.Adapter, x tensor.Tensor, attend func(layer, heads int, q, k, v tensor.Tensor) tensor.Tensor) tensor.Tensor {
	return tensor.Chain(x, v.layers, func(i int, x tensor.Tensor) tensor.Tensor {
		block := &v.blocks[i]

		h := block.attentionNorm.Forward(x)
		var qkv []tensor.Tensor
		for _, layer := range block.qkv {
			qkv = append(qkv, layer.Forward(adapter, h))
		}
		if len(qkv) == 1 {
			qkv = qkv[0].Split(1, []int{v.width, v.width, v.width})
		}
		x = addResidual(x, block.output.Forward(adapter, attend(i, v.heads, qkv[0], qkv[1], qkv[2])), block.attentionGain)

		h = block.mlpNorm.Forward(x)
		if up := block.up.Forward(adapter, h); block.gate != nil {
			h = v.activation(block.gate.Forward(adapter, h)).Mul(up)
		} else {
			h = v.activation(up)
		}
		return addResidual(x, block.down.Forward(adapter, h), block.mlpGain)
	})
}

func addResidual(x, change tensor.Tensor, gain *nn.Param) tensor.Tensor {
	if gain == nil {
		return change.AddInPlace(x)
	}
	return x.AddMul(change, gain.Tensor)
}

// embed returns [tiles × tokens, width]. Pixels beyond the last whole patch are dropped.
func (v *vit) embed(adapter nn.Adapter, pixels tensor.Tensor, patches image.Point) tensor.Tensor {
	tiles, size := pixels.Size(0), v.patchSize
	flattened := pixels.Narrow(2, 0, patches.Y*size).Narrow(3, 0, patches.X*size).
		Reshape(tiles, channels, 1, patches.Y, size, patches.X, size).Expand(-1, -1, max(v.frames, 1), -1, -1, -1, -1).
		Permute(0, 3, 5, 1, 2, 4, 6).Reshape(-1, v.patch.In)
	x := v.patch.Forward(adapter, flattened).Reshape(tiles, -1, v.width)
	if v.classToken {
		x = tensor.Cat(1, v.class.Expand(tiles, 1, -1), x)
	}
	if v.position != nil {
		x = x.Add(v.position.Tensor)
	}
	return x.Reshape(-1, v.width)
}
