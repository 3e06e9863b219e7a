package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// Traced is causal [Attention] on one sequence that keeps, after a backward pass, each weight times its gradient.
// Its memory is quadratic in the sequence's length.
type Traced struct {
	mask     tensor.Mask
	products []tensor.Tensor // per layer, [1, heads, tokens, tokens]
	witness  int
	paid     tensor.Tensor // by the witness to each token, summed over layers and heads
}

// NewTraced makes room for a sequence. It also keeps the plain attention of one token, the witness.
func NewTraced(d *tensor.Device, shape CacheShape, tokens, witness int) *Traced {
	t := &Traced{mask: d.NewMask(tensor.Float32, tokens, tokens, func(query, key int) bool { return key <= query })}
	t.witness, t.paid = witness, d.Zeros(tensor.Float32, tokens)
	for range shape.Layers {
		t.products = append(t.products, d.Zeros(tensor.Float32, 1, shape.Heads, tokens, tokens))
	}
	return t
}

// Attend implements [Attention]. The weights are multiplied by ones, whose gradient is the product that is wanted.
func (t *Traced) Attend(layer int, q, k, v tensor.Tensor) tensor.Tensor {
	product, group := t.products[layer], q.Size(1)/k.Size(1)
	ones := q.Device().FromFloats([]float32{1}).Expand(product.Shape()...).Leaf(product)
	weights := tensor.AttentionWeights(headsFirst(q), headsFirst(k).RepeatHeads(group), t.mask).Mul(ones)
	t.paid.AddInPlace(weights.Detach().Narrow(2, t.witness, 1).Reshape(q.Size(1), -1).SumRows())
	return tokensFirst(weights.Like(v).MatMul(headsFirst(v).RepeatHeads(group)))
}

// Witnessed returns the attention that the witness paid to each token.
func (t *Traced) Witnessed() []float32 { return t.paid.Floats() }

// Relevance returns how much each token matters to the given ones, after Chefer et al. (2021):
// R ← R + Ā·R at each layer, where Ā is the heads' mean of max(0, weight × gradient).
// Only the sum of those tokens' rows is needed, so it is carried backward through the layers.
func (t *Traced) Relevance(tokens []int) []float32 {
	last := len(t.products) - 1
	start := make([]float32, t.products[0].Size(-1))
	for _, token := range tokens {
		start[token] = 1
	}
	return tensor.Chain(t.products[0].Device().FromFloats(start, 1, len(start)), len(t.products), func(i int, row tensor.Tensor) tensor.Tensor {
		heads := t.products[last-i].Squeeze(0)
		return row.Add(row.MatMul(heads.ReLU().SumRows().Scale(1 / float64(heads.Size(0)))))
	}).Floats()
}
