package sam

import (
	"slices"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

const (
	channels = 3
	// fixedEps is that of the norms which the config does not reach.
	fixedEps = 1e-6
)

// encoderConfig is transformers' SamVisionConfig.
type encoderConfig struct {
	ImageSize   int     `json:"image_size"`
	PatchSize   int     `json:"patch_size"`
	Width       int     `json:"hidden_size"`
	MLPWidth    int     `json:"mlp_dim"`
	MLPRatio    float64 `json:"mlp_ratio"`
	OutputWidth int     `json:"output_channels"`
	Layers      int     `json:"num_hidden_layers"`
	Heads       int     `json:"num_attention_heads"`
	Window      int     `json:"window_size"`
	Global      []int   `json:"global_attn_indexes"` // the layers whose window is the whole image
	Activation  string  `json:"hidden_act"`
	NormEps     float64 `json:"layer_norm_eps"`
	Bias        bool    `json:"qkv_bias"`
	Absolute    bool    `json:"use_abs_pos"`
	Relative    bool    `json:"use_rel_pos"`
}

// baseEncoder is what transformers assumes for keys that a config leaves out.
func baseEncoder() encoderConfig {
	return encoderConfig{
		ImageSize: 1024, PatchSize: 16, Width: 768, MLPRatio: 4, OutputWidth: 256, Layers: 12, Heads: 12, Window: 14,
		Global: []int{2, 5, 8, 11}, Activation: "gelu", NormEps: 1e-6, Bias: true, Absolute: true, Relative: true,
	}
}

// encoder is a vision transformer whose layers attend within windows, with relative positions.
type encoder struct {
	encoderConfig
	side             int // in patches
	patch, squeeze   *nn.Linear
	position, kernel *nn.Param
	blocks           []block
	norm1, norm2     *nn.Norm
}

type block struct {
	window                 int
	attentionNorm, mlpNorm *nn.Norm
	qkv, output, up, down  *nn.Linear
	byRow, byColumn        *nn.Param // a vector for each offset from a key to its query
}

func newEncoder(c encoderConfig, w nn.Weights) *encoder {
	side, neck := c.ImageSize/c.PatchSize, w.In("neck")
	e := &encoder{
		encoderConfig: c, side: side,
		patch:    w.PatchLinear("patch_embed.projection", []int{channels, c.PatchSize, c.PatchSize}, c.Width, true),
		position: w.Param("pos_embed", 1, side, side, c.Width),
		squeeze:  neck.PatchLinear("conv1", []int{c.Width, 1, 1}, c.OutputWidth, false),
		norm1:    neck.LayerNorm("layer_norm1", c.OutputWidth, fixedEps),
		kernel:   neck.Param("conv2.weight", c.OutputWidth, c.OutputWidth, 3, 3),
		norm2:    neck.LayerNorm("layer_norm2", c.OutputWidth, fixedEps),
	}
	for i := range c.Layers {
		layer, window := w.In("layers", i), c.Window
		if slices.Contains(c.Global, i) {
			window = side
		}
		e.blocks = append(e.blocks, block{
			window:        window,
			attentionNorm: layer.LayerNorm("layer_norm1", c.Width, c.NormEps),
			qkv:           layer.Linear("attn.qkv", c.Width, 3*c.Width, c.Bias),
			byRow:         layer.Param("attn.rel_pos_h", 2*window-1, c.Width/c.Heads),
			byColumn:      layer.Param("attn.rel_pos_w", 2*window-1, c.Width/c.Heads),
			output:        layer.Linear("attn.proj", c.Width, c.Width, true),
			mlpNorm:       layer.LayerNorm("layer_norm2", c.Width, c.NormEps),
			up:            layer.Linear("mlp.lin1", c.Width, c.MLPWidth, true),
			down:          layer.Linear("mlp.lin2", c.MLPWidth, c.Width, true),
		})
	}
	return e
}

func (e *encoder) forward(pixels tensor.Tensor) tensor.Tensor {
	side, size := e.side, e.PatchSize
	patches := pixels.Reshape(channels, side, size, side, size).Permute(1, 3, 0, 2, 4).Reshape(side*side, -1)
	x := e.patch.Apply(patches).Add(e.position.Reshape(-1, e.Width))
	x = tensor.Chain(x, e.Layers, func(i int, x tensor.Tensor) tensor.Tensor {
		b := &e.blocks[i]
		x = b.output.Apply(e.attend(b, b.attentionNorm.Forward(x))).AddInPlace(x)
		return b.down.Apply(b.up.Apply(b.mlpNorm.Forward(x)).GELU()).AddInPlace(x)
	})
	x = e.norm1.Forward(e.squeeze.Apply(x)).Reshape(1, side, side, -1).Permute(0, 3, 1, 2)
	return e.norm2.Forward(x.Convolve(e.kernel.Tensor).Permute(0, 2, 3, 1).Reshape(1, side*side, -1))
}

// attend mixes [patches, width] within each window. Windows that overhang the image hold zeros.
func (e *encoder) attend(b *block, x tensor.Tensor) tensor.Tensor {
	side, window, headSize := e.side, b.window, e.Width/e.Heads
	across := (side + window - 1) / window
	overhang := across*window - side
	x = x.Reshape(side, side, -1).Pad(-2, overhang).Pad(-3, overhang).
		Reshape(across, window, across, window, -1).Transpose(1, 2).Reshape(-1, e.Width)
	qkv := b.qkv.Apply(x).Reshape(across*across, window*window, 3*e.Heads, headSize).Transpose(1, 2).
		Split(1, []int{e.Heads, e.Heads, e.Heads}) // each [windows, heads, tokens, head size]

	// A query's score for a key gains a term for the key's row, and one for its column.
	q := qkv[0].Reshape(-1, window, window, headSize)
	forRow := relative(q.Transpose(0, 1), b.byRow).Transpose(0, 1).Reshape(across*across, e.Heads, -1, window, 1)
	forColumn := relative(q.Permute(2, 0, 1, 3), b.byColumn).Permute(1, 2, 0, 3).Reshape(across*across, e.Heads, -1, 1, window)

	mixed := make([]tensor.Tensor, e.Heads)
	for i := range mixed { // one head at a time, since a global layer's scores take 64 MB each
		head := func(t tensor.Tensor) tensor.Tensor { return t.Narrow(1, i, 1) }
		mixed[i] = x.Device().Compute(func() tensor.Tensor {
			bias := head(forRow).Add(head(forColumn)).Reshape(-1, 1, window*window, window*window)
			return tensor.Attend(head(qkv[0]), head(qkv[1]), head(qkv[2]), tensor.Biased(bias))
		})
	}
	return tensor.Cat(3, mixed...).Reshape(across, across, window, window, -1).Transpose(1, 2).
		Reshape(across*window, across*window, -1).Narrow(0, 0, side).Narrow(1, 0, side).Reshape(-1, e.Width)
}

// relative takes queries [place, a, b, head size] by their place along one axis, and returns their
// products [place, a, b, key's place] with the vector for each offset.
func relative(q tensor.Tensor, vectors *nn.Param) tensor.Tensor {
	shape := q.Shape()
	places := shape[0]
	var offsets []int
	for query := range places {
		for key := range places {
			offsets = append(offsets, query-key+places-1)
		}
	}
	byOffset := vectors.Rows(offsets).Reshape(places, places, -1).Transpose(1, 2)
	return q.Reshape(places, -1, shape[3]).MatMul(byOffset).Reshape(places, shape[1], shape[2], places)
}
