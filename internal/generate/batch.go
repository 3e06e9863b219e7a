package generate

import (
	"slices"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A Tree holds the keys and values of sequences that start alike: a trunk, such as a prompt up to
// the end of its image, and a branch for each. It outlives scopes, and must be freed on its device.
type Tree struct {
	cache *nn.KVCache
	trunk int // its tokens
}

// NewTree needs no device. The trunk is the first tokens of each sequence, and may have none.
func NewTree(trunk int) *Tree { return &Tree{trunk: trunk} }

// Tokens returns how many it holds.
func (t *Tree) Tokens() int {
	if t.cache == nil {
		return 0
	}
	return t.cache.Len()
}

// Capacity returns how many it has memory for, which never shrinks.
func (t *Tree) Capacity() int {
	if t.cache == nil {
		return 0
	}
	return t.cache.Capacity()
}

// Prune forgets a branch. It needs no device.
func (t *Tree) Prune(branch int) {
	if t.cache != nil {
		t.cache.Forget(branch, t.cache.Len())
	}
}

// Free runs on the device.
func (t *Tree) Free() {
	if t.cache != nil {
		t.cache.Free()
	}
	*t = Tree{trunk: t.trunk}
}

// A Feed is some tokens for one sequence.
type Feed struct {
	Input  model.Input // the first has the whole prompt, trunk included
	First  bool
	Forget int // tokens at the sequence's end, before these are read
	Wanted int // steps, after the last tokens
}

// A Turn is a feed in its place.
type Turn struct {
	Feed
	Tree   *Tree
	Branch int
}

// A Step is what the decoder says after a token.
type Step struct {
	token    int
	logProbs []float32 // of the next one
	hidden   []float32 // kept only for a seg adapter
}

// Pass reads the turns of any number of sequences at once, and returns the steps that each wants.
// It runs on the device. If it fails, any of the same turns can be tried again.
func Pass(v *model.Variant, turns []Turn) (wanted [][]Step) {
	var trees []*Tree
	for i, turn := range turns {
		if !slices.Contains(trees, turn.Tree) {
			trees = append(trees, turn.Tree)
		}
		if turn.Forget > 0 {
			turn.Tree.cache.Forget(turn.Branch, turn.Forget)
			turns[i].Forget = 0
		}
	}
	for _, tree := range trees {
		if tree.cache != nil {
			tree.cache.Tidy()
		}
		defer func(tokens int) {
			if wanted == nil && tree.cache != nil {
				tree.cache.Keep(tokens)
			}
		}(tree.Tokens())
	}
	var in model.Input
	var attention nn.Joined
	var rows []int
	firstRows := make([]int, len(turns))
	for _, tree := range trees {
		var branches []int
		for i, turn := range turns {
			if turn.Tree != tree {
				continue
			}
			branches = tree.grow(v, turn, &in, branches)
			firstRows[i], rows = len(rows), append(rows, Span(len(in.IDs)-turn.Wanted, turn.Wanted)...)
		}
		// A trunk that several branches follow is read apart, since causal attention is faster than masked.
		if trunk := slices.IndexFunc(branches, func(b int) bool { return b != nn.Trunk }); trunk > 0 && branches[trunk] != branches[len(branches)-1] {
			attention, branches = attention.With(tree.cache.Append(trunk), trunk), branches[trunk:]
		}
		attention = attention.With(tree.cache.Branch(branches), len(branches))
	}

	steps := readSteps(v, v.Forward(attention, in, rows))
	wanted = make([][]Step, len(turns))
	for i, row := range rows {
		steps[i].token = in.IDs[row]
	}
	for i, turn := range turns {
		wanted[i] = steps[firstRows[i]:][:turn.Wanted]
	}
	return wanted
}

// grow adds what the tree lacks of a turn to a pass's input, and each token's branch to the tree's list.
func (t *Tree) grow(v *model.Variant, turn Turn, in *model.Input, branches []int) []int {
	if t.cache == nil {
		t.cache = v.NewKVCache()
	}
	own := turn.Input
	if turn.First && t.trunk > 0 {
		var trunk model.Input
		if trunk, own = own.CutAfterFirstImage(t.trunk); t.cache.Len()+len(branches) == 0 {
			*in, branches = in.Join(trunk), append(branches, slices.Repeat([]int{nn.Trunk}, t.trunk)...)
		}
	}
	*in = in.Join(own)
	return append(branches, slices.Repeat([]int{turn.Branch}, len(own.IDs))...)
}

func readSteps(v *model.Variant, hidden tensor.Tensor) []Step {
	steps := make([]Step, hidden.Size(0))
	logProbs := v.Logits(hidden).LogSoftmax().Floats()
	for i, row := range slices.Collect(slices.Chunk(logProbs, len(logProbs)/len(steps))) {
		if steps[i].logProbs = row; v.Masks != nil {
			steps[i].hidden = hidden.Narrow(0, i, 1).Floats()
		}
	}
	return steps
}

// Alone lends a reader for one sequence to use, which runs on the device.
func Alone(v *model.Variant, use func(Reader)) {
	tree := NewTree(0)
	defer tree.Free()
	use(func(feed Feed) (steps []Step, err error) {
		v.Device.Scope(func() { steps = Pass(v, []Turn{{Feed: feed, Tree: tree}})[0] })
		return steps, nil
	})
}
