package source

import (
	"math"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// sizedImage returns an image with the size that its record gives.
func sizedImage(origin Origin, file ImageFile, width, height number) (Image, *Problem) {
	if !isPixelCount(width) || !isPixelCount(height) {
		return Image{}, origin.Reject(Malformed, "width and height must be positive whole numbers")
	}
	return Image{Origin: origin, ImageFile: file, Width: int(width), Height: int(height)}, nil
}

func isPixelCount(n number) bool { return n >= 1 && n <= math.MaxInt32 && n == number(int(n)) }

// sizedBox reads [x, y, width, height]. Any other list gives a box that [Image.clip] refuses.
func sizedBox(values ...float64) geom.Box {
	if len(values) != 4 {
		return geom.Box{X0: math.NaN()}
	}
	return geom.Sized(values[0], values[1], values[2], values[3])
}

// clip cuts a box to the image. Boxes may overhang the edge, and COCO itself has a few with no width or height.
func (i *Image) clip(box geom.Box) (geom.Box, *Problem) {
	inside := box.Intersect(geom.Sized(0, 0, float64(i.Width), float64(i.Height)))
	switch {
	case !(box.Width() >= 0 && box.Height() >= 0):
		return box, i.Reject(BadBox, "a box must be four numbers, with no negative size")
	case inside.Width() < 0 || inside.Height() < 0 || (inside.Area() == 0 && box.Area() > 0):
		return box, i.Reject(BadBox, "a box lies outside the %dx%d image", i.Width, i.Height)
	}
	return inside, nil
}

// clipSolid is [Image.clip] for a box that must have an area. A problem is with the box's own record.
func (i *Image) clipSolid(origin Origin, box geom.Box) (geom.Box, *Problem) {
	inside, problem := i.clip(box)
	switch {
	case problem != nil:
		problem.Origin = origin
	case inside.Area() == 0:
		problem = origin.Reject(BadBox, "a box has no area")
	}
	return inside, problem
}
