package picture

import (
	"cmp"
	"image"
	"math"
)

// maxScaledSide is the limit that transformers puts on the first resize, whatever the settings.
const maxScaledSide = 4096

// Scheme is how a family shows an image in detail. Each follows the arithmetic of its processor in transformers.
type Scheme int

// The schemes.
const (
	// Covering stretches the image to the next whole tiles, as SmolVLM does.
	Covering Scheme = iota
	// AnyResolution centres the image in the grid that loses least of it, as LLaVA-NeXT does.
	AnyResolution
	// ClosestAspect stretches the image to the grid that is most like it in shape, as InternVL does.
	ClosestAspect
	// NativeSize has no grid. Its one view is about the image's own size, as in Qwen2.5-VL.
	NativeSize
)

// layout is the geometry of one image on its way to the encoder.
type layout struct {
	resizes    []image.Point // the sizes it goes through before the global view is made
	rows, cols int
	fitted     image.Point // its size in the middle of the grid
	tile       image.Point
}

func (p Preprocessor) layout(size image.Point) layout {
	l := layout{tile: image.Pt(p.Size, p.Size)}
	if p.LongestEdge > 0 {
		size = scaleLongerSide(size, p.LongestEdge, func(side int) int { return atLeastOne(roundUp(side, 2)) })
		if max(size.X, size.Y) > maxScaledSide {
			size = scaleLongerSide(size, maxScaledSide, atLeastOne)
		}
		l.resizes = append(l.resizes, size)
	}
	if !p.Split {
		return l
	}
	switch p.Scheme {
	case Covering:
		wholeTiles := func(side int) int { return roundUp(atLeastOne(side), p.Size) }
		l.fitted = scaleLongerSide(size, wholeTiles(max(size.X, size.Y)), wholeTiles)
		l.resizes = append(l.resizes, l.fitted)
	case ClosestAspect:
		l.fitted = p.closestAspect(size).Mul(p.Size)
	case AnyResolution:
		grid := p.leastLossy(size)
		l.rows, l.cols, l.fitted = grid.Y, grid.X, fitWithin(size, grid.Mul(p.Size))
		return l
	case NativeSize:
		l.tile = p.nativeSize(size)
	}
	if max(l.fitted.X, l.fitted.Y) > p.Size {
		l.rows, l.cols = l.fitted.Y/p.Size, l.fitted.X/p.Size
	}
	return l
}

// scaleLongerSide sets the longer side to length, and the other in proportion, truncated and then
// adjusted. The floating-point steps are transformers' own: exact arithmetic would sometimes
// give one pixel more, and with it another row of tiles.
func scaleLongerSide(size image.Point, length int, adjust func(side int) int) image.Point {
	aspect := float64(size.X) / float64(size.Y)
	if size.X >= size.Y {
		return image.Pt(length, adjust(int(float64(length)/aspect)))
	}
	return image.Pt(adjust(int(float64(length)*aspect)), length)
}

// closestAspect prefers a later grid of the same shape if the image fills more than half of it.
func (p Preprocessor) closestAspect(size image.Point) (best image.Point) {
	least := math.Inf(1)
	for _, grid := range p.Grids {
		gap := math.Abs(ratio(size.X, size.Y) - ratio(grid.X, grid.Y))
		if gap < least || gap == least && 2*area(size) > area(grid.Mul(p.Size)) {
			best, least = grid, gap
		}
	}
	return best
}

// leastLossy returns the grid that keeps most of the image's pixels, and of those the smallest.
func (p Preprocessor) leastLossy(size image.Point) (best image.Point) {
	most := -1
	for _, grid := range p.Grids {
		scale := min(ratio(grid.X*p.Size, size.X), ratio(grid.Y*p.Size, size.Y))
		kept := min(int(float64(size.X)*scale)*int(float64(size.Y)*scale), area(size))
		if cmp.Or(kept-most, area(best)-area(grid)) > 0 {
			best, most = grid, kept
		}
	}
	return best
}

func fitWithin(size, canvas image.Point) image.Point {
	across, down := ratio(canvas.X, size.X), ratio(canvas.Y, size.Y)
	if across < down {
		return image.Pt(canvas.X, min(int(math.Ceil(float64(size.Y)*across)), canvas.Y))
	}
	return image.Pt(min(int(math.Ceil(float64(size.X)*down)), canvas.X), canvas.Y)
}

// nativeSize rounds an image's sides to whole cells, and keeps its area within the limits.
func (p Preprocessor) nativeSize(size image.Point) image.Point {
	inCells := func(round, scale func(float64) float64) image.Point {
		side := func(length int) int { return int(round(scale(float64(length))/float64(p.Cell))) * p.Cell }
		return image.Pt(side(size.X), side(size.Y))
	}
	rounded := inCells(math.RoundToEven, math.Abs)
	switch {
	case area(rounded) > p.MaxPixels:
		excess := math.Sqrt(ratio(area(size), p.MaxPixels))
		return inCells(func(cells float64) float64 { return max(math.Floor(cells), 1) }, func(side float64) float64 { return side / excess })
	case area(rounded) < p.MinPixels:
		lack := math.Sqrt(ratio(p.MinPixels, area(size)))
		return inCells(math.Ceil, func(side float64) float64 { return side * lack })
	}
	return rounded
}

// Unpadded returns the cells of an [AnyResolution] grid that LLaVA-NeXT takes to show an image of this size.
func Unpadded(cells, size image.Point) image.Rectangle {
	margin := func(all, side int, scale float64) int {
		return (all - int(math.Round(float64(side)*scale*1e7)/1e7)) / 2
	}
	var corner image.Point
	if ratio(size.X, size.Y) > ratio(cells.X, cells.Y) {
		corner.Y = margin(cells.Y, size.Y, ratio(cells.X, size.X))
	} else {
		corner.X = margin(cells.X, size.X, ratio(cells.Y, size.Y))
	}
	return image.Rectangle{Min: corner, Max: cells.Sub(corner)}
}

func ratio(a, b int) float64 { return float64(a) / float64(b) }

func area(size image.Point) int { return size.X * size.Y }

func roundUp(side, multiple int) int { return (side + multiple - 1) / multiple * multiple }

func atLeastOne(side int) int { return max(side, 1) }
