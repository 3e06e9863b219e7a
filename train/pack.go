package train

import (
	"fmt"
	"slices"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// A pack is the input of one forward pass: prefix trees laid end to end, with no padding.
type pack struct {
	input    model.Input // without its features, which the photos give
	photos   []*photo
	embedded int // the number of embeddings that the photos become
	trees    []nn.Tree

	// The token at supervised[i] must predict targets[i]. A shared token can appear more than once.
	supervised, targets []int
	samples             []*sample
	firstTargets        []int // each sample's first index in targets
}

// A row is a sample in tokens.
type row struct {
	*sample
	prompt.Prompt
	shared int // its leading tokens that the row before it in its tree has too
}

// inputs are the row's tokens but the last, which is only predicted.
func (r row) inputs() []int { return r.IDs[:len(r.IDs)-1] }

// packBatch splits a batch into packs of about budget tokens.
func packBatch(batch []*sample, prompts *prompt.Builder, budget int) ([]*pack, error) {
	var packs []*pack
	for _, group := range byScene(batch) {
		rows := make([]row, len(group))
		for i, s := range group {
			rendered, err := s.render(prompts)
			if err != nil {
				return nil, fmt.Errorf("%v: %w", s, err)
			}
			rows[i] = row{sample: s, Prompt: rendered}
		}
		for _, tree := range growTrees(rows, budget) {
			size := treeSize(tree)
			i := slices.IndexFunc(packs, func(p *pack) bool { return len(p.input.IDs)+size <= budget })
			if i < 0 {
				i, packs = len(packs), append(packs, &pack{})
			}
			packs[i].add(tree)
		}
	}
	return packs, nil
}

// growTrees sorts rows that show the same images, which puts them in a prefix tree's depth-first
// order, and starts another tree whenever one is full. A tree may pass the budget where the
// image alone nearly fills it, since that is where sharing saves most.
func growTrees(rows []row, budget int) [][]row {
	slices.SortStableFunc(rows, func(a, b row) int { return slices.Compare(a.inputs(), b.inputs()) })
	var trees [][]row
	size, limit := 0, 0
	for i, r := range rows {
		if i > 0 {
			r.shared = commonPrefix(rows[i-1].inputs(), r.inputs())
		}
		if size += len(r.inputs()) - r.shared; size > limit {
			r.shared, size, limit = 0, len(r.inputs()), max(budget, len(r.inputs())+budget/4)
			trees = append(trees, nil)
		}
		trees[len(trees)-1] = append(trees[len(trees)-1], r)
	}
	return trees
}

func treeSize(rows []row) int {
	size := 0
	for _, r := range rows {
		size += len(r.inputs()) - r.shared
	}
	return size
}

func commonPrefix(a, b []int) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// add appends a tree.
func (p *pack) add(rows []row) {
	start, size := len(p.input.IDs), treeSize(rows)
	tree := nn.Tree{Ends: make([]int, size)}
	var path []int // the current row's tokens, as indices in the tree
	embedded := 0
	for _, r := range rows {
		path = path[:r.shared]
		for depth, id := range r.inputs()[r.shared:] {
			path = append(path, len(tree.Depths))
			tree.Depths = append(tree.Depths, r.shared+depth)
			p.input.IDs = append(p.input.IDs, id)
		}
		for _, token := range path {
			tree.Ends[token] = len(tree.Depths)
		}

		embedded = 0
		for at := range prompt.Indices(r.Tiles) {
			if at >= r.shared {
				p.input.ImageAt = append(p.input.ImageAt, start+path[at])
				p.input.ImageRows = append(p.input.ImageRows, p.embedded+embedded)
			}
			embedded++
		}

		p.samples, p.firstTargets = append(p.samples, r.sample), append(p.firstTargets, len(p.targets))
		for at := range prompt.Indices(r.Supervised) {
			p.supervised, p.targets = append(p.supervised, start+path[at-1]), append(p.targets, r.IDs[at])
		}
	}
	p.trees = append(p.trees, tree)
	p.photos, p.embedded = append(p.photos, rows[0].photos...), p.embedded+embedded
}
