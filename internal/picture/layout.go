package picture

import "image"

// maxScaledSide is the limit that transformers puts on the first resize, whatever the settings.
const maxScaledSide = 4096

// layout is the geometry of one image on its way to the encoder.
type layout struct {
	resizes    []image.Point // the sizes it goes through before tiles are cut
	rows, cols int
}

// layout follows the arithmetic of transformers' Idefics3ImageProcessor.
func (p Preprocessor) layout(size image.Point) layout {
	var l layout
	if p.LongestEdge > 0 {
		size = scaleLongerSide(size, p.LongestEdge, func(side int) int { return atLeastOne(roundUp(side, 2)) })
		if max(size.X, size.Y) > maxScaledSide {
			size = scaleLongerSide(size, maxScaledSide, atLeastOne)
		}
		l.resizes = append(l.resizes, size)
	}
	if p.Split {
		wholeTiles := func(side int) int { return roundUp(atLeastOne(side), p.Size) }
		size = scaleLongerSide(size, wholeTiles(max(size.X, size.Y)), wholeTiles)
		l.resizes = append(l.resizes, size)
		if max(size.X, size.Y) > p.Size {
			l.rows, l.cols = size.Y/p.Size, size.X/p.Size
		}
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

func roundUp(side, multiple int) int { return (side + multiple - 1) / multiple * multiple }

func atLeastOne(side int) int { return max(side, 1) }
