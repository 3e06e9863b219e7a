package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// Tree is a set of token sequences with their common prefixes stored once, in depth-first order.
// A token's descendants are then the tokens after it, up to its end.
type Tree struct {
	Depths []int // each token's index in its sequences
	Ends   []int // the index after each token's last descendant
}

// NewForest returns the [Attention] of training: trees packed one after another, with no padding. A token sees itself
// and its ancestors, so it gets just what it would get in a sequence of its own. The cost is linear in the number of trees.
func NewForest(d *tensor.Device, dtype tensor.DType, headSize int, trees []Tree) Attention {
	if d.TakesRuns(dtype, headSize) {
		return chainsOf(trees).on(d)
	}
	var forest Joined
	for _, tree := range trees {
		size := len(tree.Depths)
		mask := tensor.Causal // all that a tree without branches needs, and faster
		if tree.Depths[size-1] != size-1 {
			mask = d.NewMask(dtype, size, size, func(query, key int) bool { return key <= query && query < tree.Ends[key] })
		}
		forest = forest.With(masked(mask), size)
	}
	return forest
}

type masked tensor.Mask

func (m masked) Attend(_ int, q, k, v tensor.Tensor) tensor.Tensor {
	return tokensFirst(tensor.Attend(headsFirst(q), headsFirst(k), headsFirst(v), tensor.Mask(m)))
}
