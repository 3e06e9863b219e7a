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
	input     model.Input // without its features, which the views give
	views     []view
	firstRows []int // each view's first embedding
	embedded  int   // the number of embeddings that the views become
	trees     []nn.Tree

	// The token at supervised[i] must predict targets[i]. A shared token can appear more than once.
	supervised, targets []int
	samples             []*sample
	firstTargets        []int // each sample's first index in targets
	maskTargets         []maskTarget
}

// A row is a sample in tokens.
type row struct {
	*sample
	prompt.Prompt
	// keys are its tokens but the last, which is only predicted. An image's are negative, and tell its view from others.
	keys      []int
	places    [][]int // of each view's tokens
	maskToken int
	shared    int // its leading tokens that the row before it in its tree has too
}

// newRow renders a sample. Known gathers the views of the rows that it may share a tree with.
func newRow(s *sample, v *model.Variant, known *[]view) (row, error) {
	messages, grids := s.layout(v, len(s.messages))
	rendered, err := v.Prompts.Training(messages, grids)
	if err != nil {
		return row{}, fmt.Errorf("%v: %w", s, err)
	}
	r := row{sample: s, Prompt: rendered, keys: slices.Clone(rendered.IDs[:len(rendered.IDs)-1]), maskToken: v.Prompts.AddedToken()}
	tiles := rendered.Tiles
	for i, shown := range s.views {
		count := grids[i].Rows*grids[i].Cols + 1 // of its spans
		r.places, tiles = append(r.places, slices.Collect(prompt.Indices(tiles[:count]))), tiles[count:]
		number := placeIn(known, shown)
		for _, at := range r.places[i] {
			r.keys[at] = -1 - number
		}
	}
	return r, nil
}

// placeIn returns a view's index in a list, which gains it if need be.
func placeIn(views *[]view, v view) int {
	if i := slices.IndexFunc(*views, v.sameAs); i >= 0 {
		return i
	}
	*views = append(*views, v)
	return len(*views) - 1
}

// A share is one rank's part of the work.
type share struct{ rank, ranks int }

var alone = share{0, 1}

// packBatch splits a rank's share of a batch into packs of about budget tokens. There may be none.
func packBatch(batch []*sample, v *model.Variant, budget int, own share) ([]*pack, error) {
	var trees [][]row
	for _, group := range byScene(batch) {
		rows := make([]row, len(group))
		var known []view
		for i, s := range group {
			var err error
			if rows[i], err = newRow(s, v, &known); err != nil {
				return nil, err
			}
		}
		trees = append(trees, growTrees(rows, budget)...)
	}
	var packs []*pack
	for _, tree := range own.of(trees) {
		size := treeSize(tree)
		i := slices.IndexFunc(packs, func(p *pack) bool { return len(p.input.IDs)+size <= budget })
		if i < 0 {
			i, packs = len(packs), append(packs, &pack{})
		}
		packs[i].add(tree)
	}
	return packs, nil
}

// of deals out trees, the largest first and each to the rank with the fewest tokens so far, and returns this rank's.
func (s share) of(trees [][]row) (own [][]row) {
	if s.ranks == 1 {
		return trees
	}
	tokens := make([]int, s.ranks)
	for _, tree := range slices.SortedStableFunc(slices.Values(trees), func(a, b []row) int { return treeSize(b) - treeSize(a) }) {
		rank := slices.Index(tokens, slices.Min(tokens))
		if tokens[rank] += treeSize(tree); rank == s.rank {
			own = append(own, tree)
		}
	}
	return own
}

// treeLimit is the most tokens in a tree that a row starts. It passes the budget where the
// image alone nearly fills that, since there sharing saves most.
func treeLimit(rowTokens, budget int) int {
	const usualBranches = 512 // tokens, of four or five more rows
	branches := budget / 4
	if rowTokens > budget {
		branches = max(branches, min(budget, usualBranches))
	}
	return max(budget, rowTokens+branches)
}

// growTrees sorts rows that show the same images, which puts them in a prefix tree's depth-first
// order, and starts another tree whenever one is full.
func growTrees(rows []row, budget int) [][]row {
	slices.SortStableFunc(rows, func(a, b row) int { return slices.Compare(a.keys, b.keys) })
	var trees [][]row
	size, limit := 0, 0
	for i, r := range rows {
		if i > 0 {
			r.shared = prompt.CommonPrefix(rows[i-1].keys, r.keys)
		}
		if size += len(r.keys) - r.shared; size > limit {
			r.shared, size, limit = 0, len(r.keys), treeLimit(len(r.keys), budget)
			trees = append(trees, nil)
		}
		trees[len(trees)-1] = append(trees[len(trees)-1], r)
	}
	return trees
}

func treeSize(rows []row) int {
	size := 0
	for _, r := range rows {
		size += len(r.keys) - r.shared
	}
	return size
}

// add appends a tree.
func (p *pack) add(rows []row) {
	start, size := len(p.input.IDs), treeSize(rows)
	tree := nn.Tree{Ends: make([]int, size)}
	var path []int // the current row's tokens, as indices in the tree
	for _, r := range rows {
		path = path[:r.shared]
		for depth, id := range r.IDs[r.shared:len(r.keys)] {
			path = append(path, len(tree.Depths))
			tree.Depths = append(tree.Depths, r.shared+depth)
			p.input.IDs, p.input.Positions = append(p.input.IDs, id), append(p.input.Positions, r.Positions[r.shared+depth])
		}
		for _, token := range path {
			tree.Ends[token] = len(tree.Depths)
		}
		p.addImages(r, start, path)
		p.addTargets(r, start, path)
	}
	p.trees = append(p.trees, tree)
}

// addImages says which embeddings a row's own image tokens take. Its tokens are at start + path.
func (p *pack) addImages(r row, start int, path []int) {
	for i, places := range r.places {
		number := placeIn(&p.views, r.views[i])
		if number == len(p.firstRows) {
			p.firstRows, p.embedded = append(p.firstRows, p.embedded), p.embedded+len(places)
		}
		for n, at := range places {
			if at >= r.shared {
				p.input.ImageAt = append(p.input.ImageAt, start+path[at])
				p.input.ImageRows = append(p.input.ImageRows, p.firstRows[number]+n)
			}
		}
	}
}

func (p *pack) addTargets(r row, start int, path []int) {
	p.samples, p.firstTargets = append(p.samples, r.sample), append(p.firstTargets, len(p.targets))
	outlined := r.outlined
	for at := range prompt.Indices(r.Supervised) {
		if len(outlined) > 0 && r.IDs[at] == r.maskToken {
			p.maskTargets = append(p.maskTargets, maskTarget{outlined[0], len(p.targets), placeIn(&p.views, r.views[0])})
			outlined = outlined[1:]
		}
		p.supervised, p.targets = append(p.supervised, start+path[at-1]), append(p.targets, r.IDs[at])
	}
}
