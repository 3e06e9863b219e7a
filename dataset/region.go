package dataset

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// DefaultRegionSize is the side of the smallest region, as a share of the image's.
const DefaultRegionSize = 0.4

// Lengths, as shares of the image's sides.
const (
	gridStep     = 0.1  // between the sizes of windows, and between their places
	regionMargin = 0.02 // around the instances in a region
	regionReach  = 0.2  // how far a region grows to take in more instances than the clue's
)

// A grid is the windows that a region may be. Both sides of a window are the same share of the image's.
type grid struct {
	whole    Box
	smallest float64
}

// region returns the smallest window that holds chief and the other instances near it, and of those
// the nearest to a spot. It also returns what the window has to hold.
func (g grid) region(chief Box, instances []Box, x, y float64) (window, held Box) {
	held = g.withMargin(chief)
	window, size := g.window(&held, x, y)
	nearestFirst := slices.SortedStableFunc(slices.Values(instances), func(a, b Box) int { return cmp.Compare(chief.Gap(a), chief.Gap(b)) })
	for _, box := range nearestFirst {
		more := held.Union(g.withMargin(box))
		if wider, widerSize := g.window(&more, x, y); widerSize <= size+regionReach+rounding {
			window, held = wider, more
		}
	}
	return window, held
}

func (g grid) withMargin(box Box) Box {
	return box.Grow(regionMargin*g.whole.Width(), regionMargin*g.whole.Height()).Intersect(g.whole)
}

// window returns the smallest window that holds a box, if one is given, and of those the nearest to a spot.
func (g grid) window(held *Box, x, y float64) (window Box, size float64) {
	if held == nil {
		held = &Box{X0: math.Inf(1), Y0: math.Inf(1)} // every window starts before this and ends after it
	}
	for size = g.smallest; size < 1-rounding; size += gridStep {
		x0, x1, fitsX := place(g.whole.X1, size, held.X0, held.X1, x)
		y0, y1, fitsY := place(g.whole.Y1, size, held.Y0, held.Y1, y)
		if fitsX && fitsY {
			return Box{X0: x0, Y0: y0, X1: x1, Y1: y1}, size
		}
	}
	return g.whole, 1
}

// place puts a window along one side of the image, so that it covers from..to and its middle is
// nearest to the spot.
func place(side, size, from, to, spot float64) (start, end float64, fits bool) {
	nearest := math.Inf(1)
	for offset := 0.0; offset < 1-size+gridStep-rounding; offset += gridStep {
		first := min(math.Round(min(offset, 1-size)*side+rounding), side-1)
		last := max(math.Round(min(offset+size, 1)*side+rounding), first+1)
		if distance := math.Abs((first+last)/2 - spot); first <= from && to <= last && distance < nearest {
			start, end, nearest, fits = first, last, distance, true
		}
	}
	return start, end, fits
}

// jitter moves a window by whole pixels, up to a step each way, so that it still holds a box if one is given.
func (g grid) jitter(rng *rand.Rand, window Box, held *Box) Box {
	reach := window.Grow(gridStep*g.whole.Width(), gridStep*g.whole.Height()).Intersect(g.whole)
	if held != nil {
		reach = reach.Intersect(held.Grow(window.Width()-held.Width(), window.Height()-held.Height()))
	}
	shift := func(least, most float64) float64 {
		low, high := int(min(least, 0)), int(max(most, 0))
		return float64(low + rng.IntN(high-low+1))
	}
	dx, dy := shift(reach.X0-window.X0, reach.X1-window.X1), shift(reach.Y0-window.Y0, reach.Y1-window.Y1)
	return Box{X0: window.X0 + dx, Y0: window.Y0 + dy, X1: window.X1 + dx, Y1: window.Y1 + dy}
}

// The errors of a small model's boxes.
const (
	boxError  = 0.1  // the usual error in place and in size, as a share of the box
	cropError = 0.05 // the most that half of the boxes are off besides, as a share of the crop
	mostShift = 0.6  // of the shift that would part a box from its object
)

// propose returns a box as the proposal adapter might give it, in a crop that holds it.
func propose(rng *rand.Rand, box, crop Box) Box {
	slip := float64(rng.IntN(2)) * cropError
	along := func(middle, length, cropLength float64) (start, end float64) {
		guess := length*math.Exp(boxError*rng.NormFloat64()) + slip*cropLength*rng.Float64()*rng.Float64()
		shift := boxError*length*rng.NormFloat64() + slip*cropLength*between(rng, -1, 1)
		limit := mostShift * (length + guess) / 2
		middle += min(max(shift, -limit), limit)
		return middle - guess/2, middle + guess/2
	}
	x, y := box.Center()
	x0, x1 := along(x, box.Width(), crop.Width())
	y0, y1 := along(y, box.Height(), crop.Height())
	return Box{X0: x0, Y0: y0, X1: x1, Y1: y1}.Intersect(crop)
}
