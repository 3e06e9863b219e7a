package report

import (
	"bytes"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/cofft"
)

// heatColors run from a dark veil to yellow. There are 16, so that a cell takes half a byte.
var heatColors = ramp(5, color.NRGBA{12, 14, 40, 80}, color.NRGBA{140, 40, 150, 130}, color.NRGBA{245, 100, 50, 160}, color.NRGBA{255, 236, 110, 190})

// ramp goes from each stop to the next in a number of steps.
func ramp(steps int, stops ...color.NRGBA) color.Palette {
	palette := color.Palette{stops[0]}
	for i, to := range stops[1:] {
		for step := 1; step <= steps; step++ {
			mix := func(a, b uint8) uint8 { return uint8(int(a) + (int(b)-int(a))*step/steps) }
			from := stops[i]
			palette = append(palette, color.NRGBA{mix(from.R, to.R), mix(from.G, to.G), mix(from.B, to.B), mix(from.A, to.A)})
		}
	}
	return palette
}

// A heatMap lies over a figure, coloured from its own lightest cell to its heaviest.
type heatMap struct {
	Grid    cofft.Grid
	weights cofft.Map
}

// addHeat draws a map, which may be nil, and captions the figure with how sharp it is.
func (f *figure) addHeat(grid cofft.Grid, weights cofft.Map) {
	if len(weights) == 0 || len(weights) != grid.Rows*grid.Cols {
		return
	}
	f.Heat = &heatMap{grid, weights}
	peak, total := slices.Max(weights), 0.0
	for _, weight := range weights {
		total += weight
	}
	switch {
	case f.Heat.spread() == 0:
		f.Caption = "even everywhere"
	case peak > total/2:
		f.Caption = percent(peak/total) + " on one cell"
		f.pointOut(grid.Cell(slices.Index(weights, peak)), "")
	default:
		f.Caption = fmt.Sprintf("peak %.1f× the mean", peak/total*float64(len(weights)))
	}
}

// spread is the range of the weights, or 0 if they differ by rounding alone.
func (h *heatMap) spread() float64 {
	least, peak := slices.Min(h.weights), slices.Max(h.weights)
	if peak-least > 1e-6*peak {
		return peak - least
	}
	return 0
}

// Source returns the map as a data URL, with one pixel for each cell.
func (h *heatMap) Source() (template.URL, error) {
	cells := image.NewPaletted(image.Rect(0, 0, h.Grid.Cols, h.Grid.Rows), heatColors)
	if least, spread := slices.Min(h.weights), h.spread(); spread > 0 {
		for i, weight := range h.weights {
			cells.Pix[i] = uint8(math.Round((weight - least) / spread * float64(len(heatColors)-1)))
		}
	}
	var file bytes.Buffer
	err := png.Encode(&file, cells)
	return dataURL("image/png", file.Bytes()), err
}
