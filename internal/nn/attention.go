package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// Attention decides which tokens each token sees. It is all that differs between a decoder in
// training, where tokens form packed trees, and in generation, where earlier ones are cached.
type Attention interface {
	// Attend mixes values for one layer. Queries, keys, values and result are [tokens, heads, head size],
	// and keys and values may have fewer heads.
	Attend(layer int, q, k, v tensor.Tensor) tensor.Tensor
}

// AttendAll is attention in which every query sees every key, on [batch, tokens, heads × head size].
func AttendAll(heads int, q, k, v tensor.Tensor) tensor.Tensor {
	byHead := func(x tensor.Tensor) tensor.Tensor { return x.Reshape(x.Size(0), x.Size(1), heads, -1).Transpose(1, 2) }
	return tensor.Attend(byHead(q), byHead(k), byHead(v), tensor.Mask{}).Transpose(1, 2).Reshape(q.Shape()...)
}

// headsFirst turns [tokens, heads, head size] into the [1, heads, tokens, head size] that libtorch wants.
func headsFirst(x tensor.Tensor) tensor.Tensor { return x.Unsqueeze(0).Transpose(1, 2) }

func tokensFirst(x tensor.Tensor) tensor.Tensor { return x.Squeeze(0).Transpose(0, 1) }
