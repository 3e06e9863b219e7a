// Package geom holds axis-aligned boxes.
//
// The origin is the top left corner of the image, x grows to the right and y grows downward.
package geom

import (
	"encoding/json"
	"fmt"
	"image"
	"math"
)

// Box is a rectangle given by its top left and bottom right corners.
type Box struct {
	X0, Y0, X1, Y1 float64
}

// Sized returns the box with its top left corner at (x, y) and the given size.
func Sized(x, y, width, height float64) Box {
	return Box{x, y, x + width, y + height}
}

// Width returns the box's horizontal extent.
func (b Box) Width() float64 { return b.X1 - b.X0 }

// Height returns the box's vertical extent.
func (b Box) Height() float64 { return b.Y1 - b.Y0 }

// Area returns the box's area, which is zero when its corners are out of order.
func (b Box) Area() float64 { return max(b.Width(), 0) * max(b.Height(), 0) }

// Center returns the middle of the box.
func (b Box) Center() (x, y float64) { return (b.X0 + b.X1) / 2, (b.Y0 + b.Y1) / 2 }

// Intersect returns the part that two boxes share. Its area is zero when they are apart.
func (b Box) Intersect(other Box) Box {
	return Box{max(b.X0, other.X0), max(b.Y0, other.Y0), min(b.X1, other.X1), min(b.Y1, other.Y1)}
}

// Gap returns the shortest distance between two boxes, which is zero when they touch.
func (b Box) Gap(other Box) float64 {
	shared := b.Intersect(other)
	return math.Hypot(min(shared.Width(), 0), min(shared.Height(), 0))
}

// Upright takes a box on an image stored with the given size and EXIF orientation (1 to 8),
// and returns it on the same image turned upright.
func (b Box) Upright(orientation int, width, height float64) Box {
	if orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8 {
		b.X0, b.X1 = width-b.X1, width-b.X0
	}
	if orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7 {
		b.Y0, b.Y1 = height-b.Y1, height-b.Y0
	}
	if orientation >= 5 {
		return Box{b.Y0, b.X0, b.Y1, b.X1}
	}
	return b
}

// Union returns the smallest box that holds both.
func (b Box) Union(other Box) Box {
	return Box{min(b.X0, other.X0), min(b.Y0, other.Y0), max(b.X1, other.X1), max(b.Y1, other.Y1)}
}

// IoU returns the area that two boxes share, over the area that either covers.
func (b Box) IoU(other Box) float64 {
	shared := b.Intersect(other).Area()
	if shared == 0 {
		return 0
	}
	return shared / (b.Area() + other.Area() - shared)
}

// Contains reports whether other lies wholly within the box.
func (b Box) Contains(other Box) bool { return b.Union(other) == b }

// Grow moves the left and right sides outward by dx, and the top and bottom by dy.
func (b Box) Grow(dx, dy float64) Box { return Box{b.X0 - dx, b.Y0 - dy, b.X1 + dx, b.Y1 + dy} }

// In returns the box as shares of a frame, whose top left corner is 0, 0 and bottom right 1, 1.
func (b Box) In(frame Box) Box {
	width, height := frame.Width(), frame.Height()
	return Box{(b.X0 - frame.X0) / width, (b.Y0 - frame.Y0) / height, (b.X1 - frame.X0) / width, (b.Y1 - frame.Y0) / height}
}

// OutOf is the inverse of [Box.In].
func (b Box) OutOf(frame Box) Box {
	width, height := frame.Width(), frame.Height()
	return Box{frame.X0 + b.X0*width, frame.Y0 + b.Y0*height, frame.X0 + b.X1*width, frame.Y0 + b.Y1*height}
}

// Of returns a rectangle of pixels as a box.
func Of(r image.Rectangle) Box {
	return Box{float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y)}
}

// Pixels returns the whole pixels nearest to the box, within bounds. There is always at least one.
func (b Box) Pixels(bounds image.Rectangle) image.Rectangle {
	nearest := func(value float64, least, most int) int {
		return int(math.Round(min(max(value, float64(least)), float64(most))))
	}
	x0, y0 := nearest(b.X0, bounds.Min.X, bounds.Max.X-1), nearest(b.Y0, bounds.Min.Y, bounds.Max.Y-1)
	return image.Rect(x0, y0, nearest(b.X1, x0+1, bounds.Max.X), nearest(b.Y1, y0+1, bounds.Max.Y))
}

// MarshalJSON writes [x0, y0, x1, y1].
func (b Box) MarshalJSON() ([]byte, error) { return json.Marshal([4]float64{b.X0, b.Y0, b.X1, b.Y1}) }

// UnmarshalJSON reads [x0, y0, x1, y1].
func (b *Box) UnmarshalJSON(data []byte) error {
	var corners []float64
	if err := json.Unmarshal(data, &corners); err != nil {
		return err
	}
	if len(corners) != 4 {
		return fmt.Errorf("a box is four numbers, not %d", len(corners))
	}
	*b = Box{corners[0], corners[1], corners[2], corners[3]}
	return nil
}
