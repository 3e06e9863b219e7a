package cofft

import (
	"image"
	"math"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
)

func TestThereAre139Windows(t *testing.T) {
	counts := map[image.Point]int{}
	for window := range Defaults().windows() {
		same(t, "inside the image", geom.Sized(0, 0, 1, 1).Grow(rounding, rounding).Contains(window), true)
		counts[window.OutOf(grid.Box).Pixels(whole).Size()]++
	}
	same(t, "windows of each size", counts, map[image.Point]int{{180, 90}: 4, {160, 80}: 9, {140, 70}: 16, {120, 60}: 25, {100, 50}: 36, {80, 40}: 49})
}

func TestACellCountsAsFarAsItIsCovered(t *testing.T) {
	padded := Grid{Rows: 2, Cols: 2, Box: geom.Sized(0, -2, 20, 20)}
	same(t, "cell", padded.Cell(2), geom.Sized(0, 8, 10, 10))
	near(t, "mean", Map{padded.mean(Map{1, 2, 3, 4}, geom.Sized(0, 0, 15, 10))}, (80*1+40*2+20*3+10*4)/150.0)
}

func TestTheGate(t *testing.T) {
	halves := Grid{Rows: 1, Cols: 2, Box: grid.Box}
	// Unexplored is 0.6 and 0, where the difference would be below 0.
	gate := Defaults().weigh(halves, grid.Box, Map{0.75, 0.1}, Map{0.5, 0.5}, Map{0.8, 0.6})
	near(t, "map", gate.Map, 0.7, 0.3)
	near(t, "best, mean and margin", Map{gate.Best, gate.Mean, gate.Margin}, 0.7, 0.5, 0.2*(1-0.8))
	same(t, "open", []bool{gate.Open(), Gate{Best: 0.75, Mean: 0.5, Margin: 0.25}.Open()}, []bool{true, false})
}

func TestTheLargerThenTheEarlierWindowWinsATie(t *testing.T) {
	for want, m := range map[image.Rectangle]Map{
		image.Rect(0, 0, 180, 90):   even,
		image.Rect(0, 50, 100, 100): slices.Concat(make(Map, 50), even[:50]),
		image.Rect(120, 0, 200, 40): combine(patch(0, 6), patch(6, 0), math.Max),
	} {
		same(t, "window", Defaults().weigh(grid, grid.Box, m, m, m).Window.Pixels(whole), want)
	}
}

func TestAUniformMapNeverCrops(t *testing.T) {
	for rows := 1; rows < 30; rows++ {
		uneven := Grid{Rows: rows, Cols: 23, Box: grid.Box.Grow(0.3, 1.7)}
		m := slices.Repeat(Map{1}, rows*23).shares()
		if gate := Defaults().weigh(uneven, grid.Box, m, m, m); gate.Open() {
			t.Errorf("%d rows: %v is above %v + %v", rows, gate.Best, gate.Mean, gate.Margin)
		}
	}
}
