package model

import (
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// DecoderConfig is all that differs between the families' language models.
type DecoderConfig struct {
	nn.CacheShape
	Type                                   string // transformers' model_type
	Vocabulary, Width, MLPWidth            int
	Context                                int // the longest sequence it was made for
	NormEps, RopeTheta                     float64
	RopeSections                           []int // of M-RoPE; nil for plain RoPE
	QKVBias, OutputBias, MLPBias, TiedHead bool
}

// Decoder is the language model of every family.
type Decoder struct {
	DecoderConfig
	embedding *nn.Param
	rotary    nn.Rotary
	layers    []decoderLayer
	norm      *nn.Norm
	head      *nn.Linear
}

type decoderLayer struct {
	attentionNorm, mlpNorm *nn.Norm
	qkv, gateAndUp         *nn.Stack
	output, down           *nn.Linear
}

// newDecoder binds the body's weights under w, and the head's under root.
func newDecoder(c DecoderConfig, root, w nn.Weights) *Decoder {
	d := &Decoder{
		DecoderConfig: c,
		embedding:     w.Table("embed_tokens", c.Vocabulary, c.Width),
		rotary:        nn.NewRotary(c.HeadSize, c.RopeTheta, c.RopeSections...),
		norm:          w.RMSNorm("norm", c.Width, c.NormEps),
	}
	for i := range c.Layers {
		layer := w.In("layers", i)
		attention, mlp := layer.In("self_attn"), layer.In("mlp")
		attention.Skip("rotary_emb")
		d.layers = append(d.layers, decoderLayer{
			attentionNorm: layer.RMSNorm("input_layernorm", c.Width, c.NormEps),
			qkv: w.Stack(
				attention.Linear("q_proj", c.Width, c.Heads*c.HeadSize, c.QKVBias),
				attention.Linear("k_proj", c.Width, c.KVHeads*c.HeadSize, c.QKVBias),
				attention.Linear("v_proj", c.Width, c.KVHeads*c.HeadSize, c.QKVBias),
			),
			output:    attention.Linear("o_proj", c.Heads*c.HeadSize, c.Width, c.OutputBias),
			mlpNorm:   layer.RMSNorm("post_attention_layernorm", c.Width, c.NormEps),
			gateAndUp: w.Stack(mlp.Linear("gate_proj", c.Width, c.MLPWidth, c.MLPBias), mlp.Linear("up_proj", c.Width, c.MLPWidth, c.MLPBias)),
			down:      mlp.Linear("down_proj", c.MLPWidth, c.Width, c.MLPBias),
		})
	}
	if c.TiedHead && !root.Has("lm_head.weight") {
		d.head = root.TiedLinear("lm_head", d.embedding, c.Width, c.Vocabulary)
	} else {
		d.head = root.Linear("lm_head", c.Width, c.Vocabulary, false)
	}
	return d
}

// Forward takes embeddings [tokens, width] through the first layers, and returns the hidden states of some rows.
func (d *Decoder) Forward(adapter nn.Adapter, attention nn.Attention, x tensor.Tensor, positions []nn.Position, layers int, rows []int) tensor.Tensor {
	return d.norm.Forward(tensor.Chain(x, layers, d.layerAt(adapter, attention, d.rotary.At(x.Device(), positions, x.DType()), layers-1, rows)))
}

// layerAt returns the step that takes some tokens through the ith layer. Once the last has attended, only the rows go on.
func (d *Decoder) layerAt(adapter nn.Adapter, attention nn.Attention, rotation nn.Rotation, last int, rows []int) func(i int, x tensor.Tensor) tensor.Tensor {
	return func(i int, x tensor.Tensor) tensor.Tensor {
		layer, tokens := &d.layers[i], x.Size(0)
		byHead := func(x tensor.Tensor) tensor.Tensor { return x.Reshape(tokens, -1, d.HeadSize) }

		qkv := layer.qkv.Forward(adapter, layer.attentionNorm.Forward(x))
		mixed := attention.Attend(i, rotation.Apply(byHead(qkv[0])), rotation.Apply(byHead(qkv[1])), byHead(qkv[2])).Reshape(tokens, -1)
		if i == last {
			x, mixed = x.Rows(rows), mixed.Rows(rows)
		}
		x = layer.output.Forward(adapter, mixed).AddInPlace(x)

		gateAndUp := layer.gateAndUp.Forward(adapter, layer.mlpNorm.Forward(x))
		return layer.down.Forward(adapter, gateAndUp[0].SiLU().Mul(gateAndUp[1])).AddInPlace(x)
	}
}
