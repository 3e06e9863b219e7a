package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// KVCache is the [Attention] of generation: one sequence whose keys and values are kept in memory
// allocated up front. Each pass appends its tokens.
type KVCache struct {
	keys, values []tensor.Tensor // per layer, [1, heads, capacity, head size]
	start, end   int             // of the current pass's tokens
	mask         tensor.Mask
}

// NewKVCache makes room for capacity tokens.
func NewKVCache(d *tensor.Device, dtype tensor.DType, layers, heads, capacity, headSize int) *KVCache {
	c := &KVCache{}
	for range layers {
		c.keys = append(c.keys, d.Zeros(dtype, 1, heads, capacity, headSize))
		c.values = append(c.values, d.Zeros(dtype, 1, heads, capacity, headSize))
	}
	return c
}

// Positions implements [Attention].
func (c *KVCache) Positions(tokens int) []int {
	c.start, c.end = c.end, c.end+tokens
	switch {
	case tokens == 1:
		c.mask = tensor.Mask{}
	case c.start == 0:
		c.mask = tensor.Causal
	default: // libtorch's causal mask would line the first query up with the first key
		like := c.keys[0]
		c.mask = like.Device().NewMask(like.DType(), tokens, c.end, func(query, key int) bool { return key <= c.start+query })
	}
	positions := make([]int, tokens)
	for i := range positions {
		positions[i] = c.start + i
	}
	return positions
}

// Rewind forgets the last tokens.
func (c *KVCache) Rewind(tokens int) { c.end -= tokens }

// Attend implements [Attention].
func (c *KVCache) Attend(layer int, q, k, v tensor.Tensor) tensor.Tensor {
	return tokensFirst(tensor.Attend(headsFirst(q), c.extend(c.keys[layer], k), c.extend(c.values[layer], v), c.mask))
}

// extend writes this pass's entries, and returns all so far.
func (c *KVCache) extend(kept, fresh tensor.Tensor) tensor.Tensor {
	kept.Narrow(2, c.start, c.end-c.start).CopyFrom(headsFirst(fresh))
	return kept.Narrow(2, 0, c.end)
}
