package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// Tree is a set of token sequences with their common prefixes stored once, in depth-first order.
// A token's descendants are then the tokens after it, up to its end.
type Tree struct {
	Depths []int // each token's index in its sequences
	Ends   []int // the index after each token's last descendant
}

// Forest is the [Attention] of training: trees packed one after another, with no padding. A token
// sees itself and its ancestors, so it gets just what it would get in a sequence of its own.
type Forest struct {
	sizes []int
	masks []tensor.Mask
}

// NewForest packs trees for a decoder that runs in dtype.
func NewForest(d *tensor.Device, dtype tensor.DType, trees []Tree) *Forest {
	f := &Forest{}
	for _, tree := range trees {
		size := len(tree.Depths)
		mask := tensor.Causal // all that a tree without branches needs, and faster
		if tree.Depths[size-1] != size-1 {
			mask = d.NewMask(dtype, size, size, func(query, key int) bool { return key <= query && query < tree.Ends[key] })
		}
		f.sizes = append(f.sizes, size)
		f.masks = append(f.masks, mask)
	}
	return f
}

// Attend implements [Attention]. It works tree by tree, so its cost is linear in their number.
func (f *Forest) Attend(_ int, q, k, v tensor.Tensor) tensor.Tensor {
	qs, ks, vs := q.Split(0, f.sizes), k.Split(0, f.sizes), v.Split(0, f.sizes)
	mixed := make([]tensor.Tensor, len(f.sizes))
	for i, mask := range f.masks {
		mixed[i] = tokensFirst(tensor.Attend(headsFirst(qs[i]), headsFirst(ks[i]), headsFirst(vs[i]), mask))
	}
	return tensor.Cat(0, mixed...)
}
