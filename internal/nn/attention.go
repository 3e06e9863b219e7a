package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// Attention decides which tokens each token sees. It is all that differs between a decoder in
// training, where tokens form packed trees, and in generation, where earlier ones are cached.
type Attention interface {
	// Attend mixes values for one layer. Queries, keys, values and result are [tokens, heads, head size],
	// and keys and values may have fewer heads.
	Attend(layer int, q, k, v tensor.Tensor) tensor.Tensor
}

// Joined is the [Attention] of several runs of tokens side by side, each with its own.
type Joined struct {
	parts []Attention
	sizes []int
}

// With returns it with one more run.
func (j Joined) With(part Attention, tokens int) Joined {
	return Joined{append(j.parts, part), append(j.sizes, tokens)}
}

// Attend implements [Attention].
func (j Joined) Attend(layer int, q, k, v tensor.Tensor) tensor.Tensor {
	qs, ks, vs := q.Split(0, j.sizes), k.Split(0, j.sizes), v.Split(0, j.sizes)
	mixed := make([]tensor.Tensor, len(j.parts))
	for i, part := range j.parts {
		mixed[i] = part.Attend(layer, qs[i], ks[i], vs[i])
	}
	return tensor.Cat(0, mixed...)
}

// AttendAll is attention in which every query sees every key, on [batch, tokens, heads × head size].
func AttendAll(heads int, q, k, v tensor.Tensor) tensor.Tensor {
	byHead := func(x tensor.Tensor) tensor.Tensor { return x.Reshape(x.Size(0), x.Size(1), heads, -1).Transpose(1, 2) }
	return tensor.Attend(byHead(q), byHead(k), byHead(v), tensor.Mask{}).Transpose(1, 2).Reshape(q.Shape()...)
}

// headsFirst turns [tokens, heads, head size] into the [1, heads, tokens, head size] that libtorch wants.
func headsFirst(x tensor.Tensor) tensor.Tensor { return x.Unsqueeze(0).Transpose(1, 2) }

func tokensFirst(x tensor.Tensor) tensor.Tensor { return x.Squeeze(0).Transpose(0, 1) }
