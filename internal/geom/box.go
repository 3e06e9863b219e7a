// Package geom holds axis-aligned boxes.
//
// The origin is the top left corner of the image, x grows to the right and y grows downward.
package geom

import "math"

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
