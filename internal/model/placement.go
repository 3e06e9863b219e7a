package model

import (
	"cmp"
	"image"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// A placement says how the embeddings of a view's tiles become its tokens in a prompt.
type placement struct {
	prompt.Grid
	patches, cells image.Point // in a tile: the tower's, and the projector's
	global         int         // the first token of the global view
	// order, unless nil, has each token's embedding. The one after the last is the model's newline.
	order []int
}

func (v *Variant) place(view View) placement {
	p, size := v.preprocessorFor(view), view.Rect.Size()
	at := placement{patches: p.Tile(size).Div(v.tower.patchSize)}
	at.cells = at.patches.Div(v.projector.fold)
	at.Rows, at.Cols = p.Grid(size.X, size.Y)
	perTile := at.cells.X * at.cells.Y
	at.global = at.Rows * at.Cols * perTile
	switch {
	case v.resamples(view): // the prompt builder knows its length
	case v.newline != nil:
		at.order, at.global = at.anyResolution(size), 0
		at.Grid = prompt.Grid{Tokens: len(at.order)}
	case v.Decoder.RopeSections != nil:
		at.Grid = prompt.Grid{Tokens: perTile, Across: at.cells.X}
	case v.template.Tiling == nil:
		at.Grid = prompt.Grid{Tokens: at.global + perTile}
	}
	return at
}

// anyResolution is LLaVA-NeXT's order: the global view, then the grid's rows of cells without their padding, each with a newline.
func (at placement) anyResolution(size image.Point) (order []int) {
	side, perTile := at.cells.X, at.cells.X*at.cells.Y
	newline := at.global + perTile
	for cell := range perTile {
		order = append(order, at.global+cell)
	}
	if at.Rows == 0 {
		return append(order, newline)
	}
	shown := picture.Unpadded(image.Pt(at.Cols, at.Rows).Mul(side), size)
	for y := shown.Min.Y; y < shown.Max.Y; y++ {
		for x := shown.Min.X; x < shown.Max.X; x++ {
			order = append(order, (y/side*at.Cols+x/side)*perTile+y%side*side+x%side)
		}
		order = append(order, newline)
	}
	return order
}

func (m *Model) imageTokens(size image.Point) int {
	at := m.Base().place(View{Source: size, Rect: image.Rectangle{Max: size}})
	return cmp.Or(at.Tokens, (at.Rows*at.Cols+1)*m.TokensPerTile())
}

// DetailTokens returns the most tokens of an image in one of the model's listed grids, or at its own size.
// It is 0 for a model that has neither.
func (m *Model) DetailTokens() (most int) {
	p := m.Preprocessor
	if p.Scheme == picture.NativeSize {
		return p.MaxPixels / (p.Cell * p.Cell)
	}
	for _, grid := range p.Grids {
		most = max(most, m.imageTokens(grid.Mul(p.Size)))
	}
	return most
}

// Cells are the tokens of a view's global view that show it, and not its padding.
type Cells struct {
	Rows, Cols int
	Box        chat.Box // that they cover, in source pixels
	Tokens     []int    // row by row, counted among the view's own
}

// Cells returns those whose centres lie in a view, or where it is too thin for any, those that touch it.
func (v *Variant) Cells(view View) Cells {
	at, frame := v.place(view), v.Preprocessor.Frame(view.Rect)
	all := image.Rectangle{Max: at.cells}
	shown := geom.Of(view.Rect).In(frame).OutOf(geom.Of(all)).Pixels(all)
	c := Cells{Rows: shown.Dy(), Cols: shown.Dx(), Box: geom.Of(shown).In(geom.Of(all)).OutOf(frame)}
	for y := shown.Min.Y; y < shown.Max.Y; y++ {
		for x := shown.Min.X; x < shown.Max.X; x++ {
			c.Tokens = append(c.Tokens, at.global+y*at.cells.X+x)
		}
	}
	return c
}
