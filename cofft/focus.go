package cofft

import (
	"iter"
	"math"

	"github.com/fovea-vlm/fovea/chat"
)

// rounding is the relative difference below which two means, or two places, count as equal.
const rounding = 1e-9

// Gate is the test that decides whether the view moves: Best must be above Mean + Margin.
type Gate struct {
	Window chat.Box `json:"window"` // the one with the highest mean
	Best   float64  `json:"best"`   // that mean
	Mean   float64  `json:"mean"`   // of the whole image
	Margin float64  `json:"margin"` // β
	Map    Map      `json:"-"`      // A_crop, of which these are means
}

// Open reports whether the view moves to the window.
func (g Gate) Open() bool { return exceeds(g.Best, g.Mean+g.Margin) }

func exceeds(a, b float64) bool { return a > b*(1+rounding) }

// weigh is lines 24 to 31, on relative maps of an image.
func (o Options) weigh(grid Grid, image chat.Box, question, chain, sample Map) Gate {
	unexplored := combine(question, chain, func(q, r float64) float64 { return max(q-o.Alpha*r, 0) })
	g := Gate{Best: -1, Map: combine(unexplored, sample, func(c, s float64) float64 { return (1-o.FutureWeight)*c + o.FutureWeight*s })}
	g.Mean = grid.mean(g.Map, image)
	variance := grid.mean(apply(g.Map, func(weight float64) float64 { return (weight - g.Mean) * (weight - g.Mean) }), image)
	g.Margin = math.Sqrt(variance) * (1 - cosine(unexplored, sample))
	for shares := range o.windows() {
		window := shares.OutOf(image)
		if mean := grid.mean(g.Map, window); exceeds(mean, g.Best) {
			g.Window, g.Best = window, mean
		}
	}
	return g
}

// windows yields Ω as shares of the image: the larger first, and each size row by row.
func (o Options) windows() iter.Seq[chat.Box] {
	strides := func(length float64) int { return int(length/o.Stride+rounding) + 1 }
	return func(yield func(chat.Box) bool) {
		for shrunk := range strides(o.MaxWindow - o.MinWindow) {
			side := o.MaxWindow - float64(shrunk)*o.Stride
			places := strides(1 - side)
			for i := range places * places {
				x, y := float64(i%places)*o.Stride, float64(i/places)*o.Stride
				if !yield(chat.Box{X0: x, Y0: y, X1: x + side, Y1: y + side}) {
					return
				}
			}
		}
	}
}

// mean averages a map over a box. A cell counts as far as the box covers it.
func (g Grid) mean(m Map, box chat.Box) float64 {
	box = box.In(g.Box)
	across, down := cover(box.X0, box.X1, g.Cols), cover(box.Y0, box.Y1, g.Rows)
	total := 0.0
	for row, share := range down {
		total += share * dot(across, m[row*g.Cols:][:g.Cols])
	}
	return total
}

// cover returns each cell's share of a stretch of one axis.
func cover(from, to float64, cells int) Map {
	lengths := make(Map, cells)
	for i := range lengths {
		lengths[i] = max(min(to*float64(cells), float64(i+1))-max(from*float64(cells), float64(i)), 0)
	}
	return lengths.shares()
}
