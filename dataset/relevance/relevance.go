// Package relevance turns a map of what an answer depends on into a box.
package relevance

import (
	"slices"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// Map is how much each cell of a grid over an image matters, row by row.
type Map struct {
	Rows, Cols int
	Box        geom.Box // what the grid covers, in the image's pixels
	Values     []float32
}

// Smoothed returns the map after a blur of about a cell. A sharp one would be cut down to its single strongest cell.
func (m Map) Smoothed() Map {
	sharp, weights := m.Values, [3]float32{0.25, 0.5, 0.25}
	m.Values = make([]float32, len(sharp))
	for cell := range sharp {
		for dy, down := range weights {
			for dx, across := range weights {
				row, col := min(max(cell/m.Cols+dy-1, 0), m.Rows-1), min(max(cell%m.Cols+dx-1, 0), m.Cols-1)
				m.Values[cell] += down * across * sharp[row*m.Cols+col]
			}
		}
	}
	return m
}

// Region cuts the map at Otsu's threshold, and boxes the heaviest connected part above it.
// Cells that share a corner are connected. A flat map has no region.
func (m Map) Region() (region geom.Box, found bool) {
	threshold, ok := otsu(m.Values)
	if !ok {
		return geom.Box{}, false
	}
	seen, heaviest := make([]bool, len(m.Values)), 0.0
	for start := range m.Values {
		var part geom.Box
		weight := 0.0
		for stack := []int{start}; len(stack) > 0; {
			cell := stack[len(stack)-1]
			if stack = stack[:len(stack)-1]; seen[cell] || m.Values[cell] <= threshold {
				continue
			}
			row, col := cell/m.Cols, cell%m.Cols
			if box := geom.Sized(float64(col), float64(row), 1, 1); weight == 0 {
				part = box
			} else {
				part = part.Union(box)
			}
			seen[cell], weight = true, weight+float64(m.Values[cell])
			for y := max(row-1, 0); y <= min(row+1, m.Rows-1); y++ {
				for x := max(col-1, 0); x <= min(col+1, m.Cols-1); x++ {
					stack = append(stack, y*m.Cols+x)
				}
			}
		}
		if weight > heaviest {
			region, heaviest = part, weight
		}
	}
	return region.In(geom.Sized(0, 0, float64(m.Cols), float64(m.Rows))).OutOf(m.Box), heaviest > 0
}

// otsu returns the largest value of the lower class, for the cut with the most variance between the classes.
func otsu(values []float32) (threshold float32, ok bool) {
	sorted := slices.Sorted(slices.Values(values))
	var total, lower, best float64
	for _, value := range sorted {
		total += float64(value)
	}
	for i := 1; i < len(sorted); i++ {
		lower += float64(sorted[i-1])
		below, above := float64(i), float64(len(sorted)-i)
		gap := (total-lower)/above - lower/below
		if variance := below * above * gap * gap; sorted[i] > sorted[i-1] && variance > best {
			threshold, best, ok = sorted[i-1], variance, true
		}
	}
	return threshold, ok
}
