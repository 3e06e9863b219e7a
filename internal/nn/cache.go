package nn

import (
	"slices"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// CacheShape is what a [KVCache] needs to know of a decoder.
type CacheShape struct{ Layers, Heads, KVHeads, HeadSize int }

// KVCache gives the [Attention] of generation. It keeps keys and values in memory that grows in steps.
//
// Its tokens are a trunk, and then any number of branches in any order. A branch's token sees the trunk
// and its own branch, so that samples decode as one batch with no copy of what they share.
type KVCache struct {
	CacheShape
	keys, values []tensor.Tensor // per layer, [1, KV heads, capacity, head size]
	recorded     []int
	queries      []tensor.Tensor // per recorded layer, [1, heads, capacity, head size]
	branches     []int           // of each token
	capacity     int
}

// Trunk is the branch that all others see.
const Trunk = -1

// forgotten is the branch that no token sees.
const forgotten = -2

// NewKVCache returns an empty cache, which no scope frees: it needs [KVCache.Free].
// It also keeps the queries of the recorded layers, for [KVCache.Attention].
func NewKVCache(d *tensor.Device, dtype tensor.DType, shape CacheShape, recorded ...int) *KVCache {
	c := &KVCache{CacheShape: shape, recorded: recorded}
	for range shape.Layers {
		c.keys = append(c.keys, d.Empty(dtype, 1, shape.KVHeads, 0, shape.HeadSize).Retain())
		c.values = append(c.values, d.Empty(dtype, 1, shape.KVHeads, 0, shape.HeadSize).Retain())
	}
	for range recorded {
		c.queries = append(c.queries, d.Empty(dtype, 1, shape.Heads, 0, shape.HeadSize).Retain())
	}
	return c
}

// reserve makes room for so many tokens, and some to spare.
func (c *KVCache) reserve(tokens int) {
	if tokens <= c.capacity {
		return
	}
	capacity := tokens + max(tokens/4, 128)
	for _, kept := range [][]tensor.Tensor{c.keys, c.values, c.queries} {
		for layer, old := range kept {
			old.Device().Scope(func() {
				larger := old.Device().Empty(old.DType(), 1, old.Size(1), capacity, c.HeadSize)
				larger.Narrow(2, 0, c.Len()).CopyFrom(old.Narrow(2, 0, c.Len()))
				kept[layer] = larger.Retain()
				old.Release()
			})
		}
	}
	c.capacity = capacity
}

// Capacity returns the number of tokens that it has memory for.
func (c *KVCache) Capacity() int { return c.capacity }

// Free releases its memory.
func (c *KVCache) Free() {
	for _, kept := range slices.Concat(c.keys, c.values, c.queries) {
		kept.Release()
	}
}

// Forget hides the last tokens of a branch from those to come, and gives their room back if none follows them.
func (c *KVCache) Forget(branch, tokens int) {
	for i := c.Len() - 1; i >= 0 && tokens > 0; i-- {
		if c.branches[i] == branch {
			c.branches[i], tokens = forgotten, tokens-1
		}
	}
	for c.Len() > 0 && c.branches[c.Len()-1] == forgotten {
		c.Keep(c.Len() - 1)
	}
}

// Tidy closes the gaps that forgotten tokens have left, once they are many, since every pass attends over them too.
// Tokens change their places, so it is not for a cache that records. If it fails, nothing has changed.
func (c *KVCache) Tidy() {
	const fewestGaps = 64
	first := slices.Index(c.branches, forgotten)
	if first < 0 {
		return
	}
	var moved []int
	for i, branch := range c.branches[first:] {
		if branch != forgotten {
			moved = append(moved, first+i)
		}
	}
	if gaps := c.Len() - first - len(moved); gaps < max(len(moved), fewestGaps) {
		return
	}
	d, all := c.keys[0].Device(), slices.Concat(c.keys, c.values)
	d.Scope(func() {
		places, copies := d.FromInts(moved), make([]tensor.Tensor, len(all))
		for i, kept := range all {
			copies[i] = kept.Select(2, places)
		}
		for i, kept := range all {
			kept.Narrow(2, first, len(moved)).CopyFrom(copies[i])
		}
	})
	c.branches = slices.DeleteFunc(c.branches, func(branch int) bool { return branch == forgotten })
}

// Len returns the number of tokens.
func (c *KVCache) Len() int { return len(c.branches) }

// Keep forgets all but the first tokens.
func (c *KVCache) Keep(tokens int) { c.branches = c.branches[:tokens] }

// Append returns the pass that adds tokens to the trunk, which must have no branches.
func (c *KVCache) Append(tokens int) Attention { return c.Branch(slices.Repeat([]int{Trunk}, tokens)) }

// Branch returns the pass that adds a token to each of the listed branches.
func (c *KVCache) Branch(branches []int) Attention {
	c.reserve(c.Len() + len(branches))
	p := pass{KVCache: c, start: c.Len(), end: c.Len() + len(branches)}
	c.branches = append(c.branches, branches...)
	last := branches[len(branches)-1]
	switch unbranched := !slices.ContainsFunc(c.branches, func(b int) bool { return b != Trunk && b != last }); {
	case unbranched && len(branches) == 1:
		p.folded = true
	case unbranched && p.start == 0:
		p.mask = tensor.Causal
	default: // libtorch's causal mask would line the first query up with the first key
		p.mask, p.folded = c.foldedMask(c.keys[0].DType(), len(branches), func(i int) int { return p.start + i }), true
	}
	return p
}

// A pass appends its tokens to a cache.
type pass struct {
	*KVCache
	start, end int
	mask       tensor.Mask
	folded     bool
}

// Attend implements [Attention].
func (p pass) Attend(layer int, q, k, v tensor.Tensor) tensor.Tensor {
	tokens := p.end - p.start
	extend := func(kept, fresh tensor.Tensor) tensor.Tensor {
		kept.Narrow(2, p.start, tokens).CopyFrom(fresh.Transpose(0, 1))
		return kept.Narrow(2, 0, p.end)
	}
	k, v = extend(p.keys[layer], k), extend(p.values[layer], v)
	if i := slices.Index(p.recorded, layer); i >= 0 {
		extend(p.queries[i], q)
	}
	if !p.folded {
		return tokensFirst(tensor.Attend(headsFirst(q), k, v, p.mask))
	}
	mixed := tensor.Attend(p.fold(q), k, v, p.mask)
	if tokens > 1 {
		mixed = mixed.Reshape(p.KVHeads, tokens, -1).Transpose(0, 1)
	}
	return mixed.Reshape(tokens, p.Heads, -1)
}

// fold makes more queries of the heads that share a key head, so that the keys are neither repeated nor read twice.
func (c *KVCache) fold(q tensor.Tensor) tensor.Tensor {
	if tokens := q.Size(0); tokens > 1 {
		q = q.Reshape(tokens, c.KVHeads, -1).Transpose(0, 1)
	}
	return q.Reshape(1, c.KVHeads, -1, c.HeadSize)
}

// foldedMask is for the folded queries of some tokens.
func (c *KVCache) foldedMask(dtype tensor.DType, count int, token func(i int) int) tensor.Mask {
	return c.keys[0].Device().NewMask(dtype, count, c.Len(), func(i, key int) bool {
		query := token(i)
		return key <= query && (c.branches[key] == Trunk || c.branches[key] == c.branches[query])
	}).RepeatRows(c.Heads / c.KVHeads)
}

// Attention returns the weight that some tokens gave to each token, averaged over them, the heads and the
// recorded layers. It works out just their rows, a few at a time, so its memory is linear in the cache's length.
func (c *KVCache) Attention(tokens []int) []float32 {
	const rowsAtOnce = 64
	d := c.keys[0].Device()
	return d.Compute(func() tensor.Tensor {
		total := d.Zeros(tensor.Float32, c.Len())
		for rows := range slices.Chunk(tokens, rowsAtOnce) {
			d.Scope(func() {
				mask := c.foldedMask(tensor.Float32, len(rows), func(i int) int { return rows[i] })
				for i, layer := range c.recorded {
					d.Scope(func() {
						weights := tensor.AttentionWeights(c.fold(tokensFirst(c.queries[i]).Rows(rows)), c.keys[layer].Narrow(2, 0, c.Len()), mask)
						total.AddInPlace(weights.Reshape(-1, c.Len()).SumRows())
					})
				}
			})
		}
		return total.Scale(1 / float64(len(tokens)*c.Heads*len(c.queries)))
	}).Floats()
}
