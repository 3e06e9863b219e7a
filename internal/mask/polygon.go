package mask

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"sort"
)

// COCO's masks are defined by outlines drawn on a finer grid. A column of pixels changes between
// outside and inside wherever an outline steps over its middle.
const (
	fineness = 5
	middle   = fineness / 2 // a pixel's last fine coordinate before its middle is stepped over
)

const (
	maxCoordinate = 1e6
	maxCrossings  = 1 << 22 // bounds the time and memory of one mask
)

// FromPolygons fills polygons, each a list of x, y, x, y and so on, and returns their union. The
// result equals that of pycocotools. Vertices may lie outside the image.
func FromPolygons(polygons [][]float64, height, width int) (Mask, error) {
	if err := checkSize(height, width); err != nil {
		return Mask{}, err
	}
	if len(polygons) == 0 {
		return Mask{}, errors.New("there are no polygons")
	}
	var filled spans
	var crossings []int
	for i, polygon := range polygons {
		vertices, err := fineVertices(polygon)
		if err != nil {
			return Mask{}, fmt.Errorf("polygon %d %w", i, err)
		}
		first := len(crossings)
		for j, from := range vertices {
			crossings = appendCrossings(crossings, from, vertices[(j+1)%len(vertices)], height, width)
			if len(crossings) > maxCrossings {
				return Mask{}, fmt.Errorf("the polygons are too intricate: they cross over %d columns of pixels", maxCrossings)
			}
		}
		// A closed outline crosses each column an even number of times.
		slices.Sort(crossings[first:])
		for pair := range slices.Chunk(crossings[first:], 2) {
			filled = append(filled, span{pair[0], pair[1]})
		}
	}
	return filled.merged().mask(height, width), nil
}

func fineVertices(polygon []float64) ([]image.Point, error) {
	if len(polygon)%2 == 1 {
		return nil, fmt.Errorf("has an odd number of coordinates, %d", len(polygon))
	}
	if len(polygon) < 6 {
		return nil, fmt.Errorf("has %d point(s), and needs at least three", len(polygon)/2)
	}
	for _, value := range polygon {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, errors.New("has a coordinate that is not a finite number")
		}
		if math.Abs(value) > maxCoordinate {
			return nil, fmt.Errorf("has the coordinate %g, which is too large: the limit is %.0f", value, maxCoordinate)
		}
	}
	vertices := make([]image.Point, len(polygon)/2)
	for i := range vertices {
		vertices[i] = image.Pt(along(0, polygon[2*i], fineness), along(0, polygon[2*i+1], fineness))
	}
	return vertices, nil
}

// along returns start + slope*steps in COCO's rounding, which adds a half and cuts toward zero.
// The conversion keeps the compiler from fusing the product into the sum.
func along(start int, slope float64, steps int) int {
	return int(float64(start) + float64(slope*float64(steps)) + 0.5)
}

// appendCrossings appends, for each column that an edge crosses, the number of the first pixel below it.
func appendCrossings(crossings []int, a, b image.Point, height, width int) []int {
	left, right := min(a.X, b.X), max(a.X, b.X)
	for column := max(left+middle, 0) / fineness; column < width && column*fineness+middle < right; column++ {
		y := heightOfStep(a, b, column*fineness+middle)
		crossings = append(crossings, column*height+min(max(y+middle, 0)/fineness, height))
	}
	return crossings
}

// heightOfStep returns the lesser y of the two fine points at which an edge steps between x and
// x+1. An edge has a point at every step along its longer axis, counted from the lesser end.
func heightOfStep(a, b image.Point, x int) int {
	size := image.Rectangle{Min: a, Max: b}.Canon().Size()
	if size.X >= size.Y {
		if a.X > b.X {
			a, b = b, a
		}
		slope := float64(b.Y-a.Y) / float64(size.X)
		return min(along(a.Y, slope, x-a.X), along(a.Y, slope, x+1-a.X))
	}
	if a.Y > b.Y {
		a, b = b, a
	}
	slope := float64(b.X-a.X) / float64(size.Y)
	return a.Y + sort.Search(size.Y, func(step int) bool { return (along(a.X, slope, step+1) > x) == (b.X > x) })
}
