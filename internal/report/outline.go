package report

import (
	"fmt"
	"image"
	"math/bits"
	"strings"

	"github.com/fovea-vlm/fovea/internal/mask"
)

// outlineCells is the finest grid on which an outline is drawn, along a view's longer side.
const outlineCells = 800

// headings are the ways that an edge can run, clockwise from the right.
var headings = [4]image.Point{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}

// outline returns an SVG path, in source pixels, around the part of a mask that lies in a view.
func outline(m mask.Mask, view image.Rectangle) string {
	window := m.Bounds().Intersect(view)
	if window.Empty() {
		return ""
	}
	cell := (max(view.Dx(), view.Dy()) + outlineCells - 1) / outlineCells
	edges := edgesOf(coarsen(m.Window(window), cell))
	var path strings.Builder
	for i := range edges.Pix {
		for edges.Pix[i] != 0 {
			corner := image.Pt(i%edges.Stride, i/edges.Stride)
			start := corner.Mul(cell).Add(window.Min)
			fmt.Fprintf(&path, "M%d %d", start.X, start.Y)
			followLoop(&path, edges, corner, cell)
		}
	}
	return path.String()
}

// coarsen returns a grid of square cells, from 0, 0. A cell is set if any of its pixels is, so nothing small is lost.
func coarsen(pixels *image.Gray, cell int) *image.Gray {
	width, height := pixels.Rect.Dx(), pixels.Rect.Dy()
	cells := image.NewGray(image.Rect(0, 0, (width+cell-1)/cell, (height+cell-1)/cell))
	for y := range height {
		for x, value := range pixels.Pix[y*pixels.Stride:][:width] {
			cells.Pix[cells.PixOffset(x/cell, y/cell)] |= value
		}
	}
	return cells
}

// edgesOf returns, at each corner of the grid, a bit for each heading on which an edge leaves it.
// Edges run clockwise around the cells that are set.
func edgesOf(cells *image.Gray) *image.Gray {
	set := func(p image.Point) bool { return cells.GrayAt(p.X, p.Y).Y != 0 }
	edges := image.NewGray(image.Rectangle{Max: cells.Rect.Max.Add(image.Pt(1, 1))})
	for i := range cells.Pix {
		cell := image.Pt(i%cells.Stride, i/cells.Stride)
		corner := cell
		for h, heading := range headings {
			if outside := cell.Add(headings[(h+3)%4]); set(cell) && !set(outside) {
				edges.Pix[edges.PixOffset(corner.X, corner.Y)] |= 1 << h
			}
			corner = corner.Add(heading)
		}
	}
	return edges
}

// followLoop writes and removes edges until none leads on, which is back at the start.
func followLoop(path *strings.Builder, edges *image.Gray, corner image.Point, cell int) {
	leaving := func() *uint8 { return &edges.Pix[edges.PixOffset(corner.X, corner.Y)] }
	for *leaving() != 0 {
		h, length := bits.TrailingZeros8(*leaving()), 0
		for *leaving()&(1<<h) != 0 {
			*leaving() &^= 1 << h
			corner, length = corner.Add(headings[h]), length+cell
		}
		fmt.Fprintf(path, "%c%d", "hv"[h%2], length*(headings[h].X+headings[h].Y))
	}
	path.WriteByte('z')
}
