package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// chains is a forest cut after each leaf, into runs in which each token is the child of the one before.
// A run sees its ancestors and then itself,
// so attention is causal in each, and one call of flash attention does them all, with no mask.
type chains struct {
	keys               []int // the tokens that each run sees
	queryEnds, keyEnds []int // of each run, after a first 0
}

func chainsOf(trees []Tree) chains {
	c, first := chains{queryEnds: []int{0}, keyEnds: []int{0}}, 0
	for _, tree := range trees {
		var path []int
		for i, depth := range tree.Depths {
			if path = append(path[:depth], first+i); tree.Ends[i] == i+1 { // a leaf
				c.keys = append(c.keys, path...)
				c.queryEnds, c.keyEnds = append(c.queryEnds, first+i+1), append(c.keyEnds, len(c.keys))
			}
		}
		first += len(tree.Depths)
	}
	return c
}

// on returns their [Attention], which needs a GPU and 16 bits.
func (c chains) on(d *tensor.Device) Attention {
	return flash{d.FromInts(c.keys), d.NewRuns(c.queryEnds), d.NewRuns(c.keyEnds)}
}

type flash struct {
	seen          tensor.Tensor
	queries, keys tensor.Runs
}

func (f flash) Attend(_ int, q, k, v tensor.Tensor) tensor.Tensor {
	return tensor.AttendRuns(q, k.Select(0, f.seen), v.Select(0, f.seen), f.queries, f.keys)
}
