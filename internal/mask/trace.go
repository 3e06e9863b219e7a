package mask

import (
	"fmt"
	"image"
	"math"
	"slices"
)

const (
	fixedPoint = 16 // the bits of a pixel in which an edge's course is followed
	transposed = 5  // the EXIF orientation that swaps rows and columns
)

// Trace returns the pixels on a polygon's outline and within it, as OpenCV's polylines and fillPoly
// draw them. The polygon is x, y, x, y and so on, each cut to a whole number. One point is enough.
func Trace(polygon []float64, height, width int) (Mask, error) {
	if err := checkSize(height, width); err != nil {
		return Mask{}, err
	}
	if len(polygon)%2 == 1 || slices.ContainsFunc(polygon, func(value float64) bool { return !(math.Abs(value) <= maxCoordinate) }) {
		return Mask{}, fmt.Errorf("a polygon must be pairs of numbers, none beyond %.0f", maxCoordinate)
	}
	vertex := func(at int) image.Point { return image.Pt(int(polygon[at]), int(polygon[at+1])) }
	canvas := image.Rect(0, 0, width, height)
	var byRow spans // numbered along each row, as OpenCV works
	crossings, count := make([][]int, height), 0
	for at := 0; at < len(polygon); at += 2 {
		from, to := vertex(at), vertex((at+2)%len(polygon))
		a, b, visible := cutLine(from, to, canvas)
		if visible {
			byRow = appendLine(byRow, a, b, width)
		}
		if a.Y == b.Y {
			a.Y, b.Y = from.Y, to.Y
		}
		for y := max(min(from.Y, to.Y), 0); y < min(max(from.Y, to.Y), height); y, count = y+1, count+1 {
			slope, top := (b.X-a.X)<<fixedPoint/(b.Y-a.Y), a
			if to.Y < from.Y {
				top = b
			}
			crossings[y] = append(crossings[y], top.X<<fixedPoint+(y-top.Y)*slope)
		}
		if max(count, len(byRow)) > maxCrossings {
			return Mask{}, fmt.Errorf("the polygon is too intricate: its outline is over %d pixels long", maxCrossings)
		}
	}
	for y, row := range crossings {
		slices.Sort(row)
		for pair := range slices.Chunk(row, 2) {
			first, last := max(-(-pair[0]>>fixedPoint), 0), min(pair[1]>>fixedPoint, width-1)
			if first <= last {
				byRow = append(byRow, span{y*width + first, y*width + last + 1})
			}
		}
	}
	return byRow.merged().mask(width, height).Upright(transposed), nil
}

// cutLine slides a line's ends along it, first into the canvas's rows and then into its columns.
func cutLine(a, b image.Point, canvas image.Rectangle) (_, _ image.Point, visible bool) {
	misses := func() bool {
		return max(a.X, b.X) < 0 || max(a.Y, b.Y) < 0 || min(a.X, b.X) >= canvas.Dx() || min(a.Y, b.Y) >= canvas.Dy()
	}
	slide := func(along, across *int, otherAlong, otherAcross, size int) {
		if within := min(max(*along, 0), size-1); within != *along {
			*along, *across = within, *across+(within-*along)*(otherAcross-*across)/(otherAlong-*along)
		}
	}
	if misses() {
		return a, b, false
	}
	slide(&a.Y, &a.X, b.Y, b.X, canvas.Dy())
	slide(&b.Y, &b.X, a.Y, a.X, canvas.Dy())
	if misses() {
		return a, b, false
	}
	slide(&a.X, &a.Y, b.X, b.Y, canvas.Dx())
	slide(&b.X, &b.Y, a.X, a.Y, canvas.Dx())
	return a, b, true
}

// appendLine appends the pixel nearest to a line at each step along its longer axis. A tie goes toward its left end.
func appendLine(byRow spans, a, b image.Point, width int) spans {
	if a.X > b.X {
		a, b = b, a
	}
	size, down := image.Rectangle{Min: a, Max: b}.Canon().Size(), 1
	if b.Y < a.Y {
		down = -1
	}
	steps := max(size.X, size.Y, 1)
	for step := range steps + 1 {
		nearest := func(length int) int { return (2*length*step + steps - 1) / (2 * steps) }
		at := (a.Y+down*nearest(size.Y))*width + a.X + nearest(size.X)
		byRow = append(byRow, span{at, at + 1})
	}
	return byRow
}
