package tensor

import (
	"math"

	"github.com/sugarme/gotch/libtch"
)

var attention = named("aten::scaled_dot_product_attention")

// Mask says which keys each query attends to. The zero Mask lets it attend to all.
type Mask struct {
	causal bool
	bias   Tensor
}

// Causal lets query i attend to keys 0 to i.
var Causal = Mask{causal: true}

// Biased adds bias to the attention scores, which are [batch, heads, queries, keys].
func Biased(bias Tensor) Mask { return Mask{bias: bias} }

// NewMask lets a query attend to the keys that visible picks, which must be at least one.
func (d *Device) NewMask(dtype DType, queries, keys int, visible func(query, key int) bool) Mask {
	allowed := make([]bool, queries*keys)
	for query := range queries {
		for key := range keys {
			allowed[query*keys+key] = visible(query, key)
		}
	}
	return Mask{bias: d.Compute(func() Tensor {
		return d.Load(store(Bool, allowed, queries, keys), dtype).unary(libtch.AtgLog).alignRows() // 0 or −∞
	})}
}

// alignRows starts each row on a multiple of 8 elements. CUDA's attention needs that of a mask,
// and would otherwise make a padded copy in every layer, and keep them all for the backward pass.
func (t Tensor) alignRows() Tensor {
	if length := t.Size(-1); length%8 != 0 {
		return t.Pad(-1, 8-length%8).Narrow(-1, 0, length)
	}
	return t
}

// RepeatRows returns a mask from [Device.NewMask] in which each query comes so many times.
func (m Mask) RepeatRows(times int) Mask {
	return Mask{bias: m.bias.Unsqueeze(1).Expand(-1, times, -1).Reshape(-1, m.bias.Size(1)).alignRows()}
}

// AttentionWeights returns the weights of [Attend], [batch, heads, queries, keys], in float32. The mask must be a bias.
func AttentionWeights(q, k Tensor, mask Mask) Tensor {
	scores := q.To(Float32).Scale(1 / math.Sqrt(float64(q.Size(-1)))).MatMul(k.To(Float32).Transpose(-1, -2)).AddInPlace(mask.bias)
	libtch.AtgSoftmax(q.device.slot, scores.handle, -1, int32(Float32))
	return q.device.result()
}

// Attend is scaled dot-product attention on [batch, heads, tokens, head size].
// Groups of query heads share a key head when there are fewer of those.
func Attend(q, k, v Tensor, mask Mask) Tensor {
	group := q.Size(1) / k.Size(1)
	if group > 1 && mask.bias.Exists() { // CUDA's fused kernels take a mask or shared heads, but not both
		k, v, group = k.RepeatHeads(group), v.RepeatHeads(group), 1
	}
	return q.apply(attention, k, v, mask.bias, nil, mask.causal, nil, group > 1)
}

// RepeatHeads repeats each head of [batch, heads, tokens, head size] in place.
func (t Tensor) RepeatHeads(times int) Tensor {
	shape := t.Shape()
	return t.Unsqueeze(2).Expand(-1, -1, times, -1, -1).Reshape(shape[0], -1, shape[2], shape[3])
}
