// Package erase removes objects from images, without a model.
package erase

import (
	"image"

	"github.com/disintegration/imaging"
)

// Fill returns a copy of img in which the pixels where hole is not zero are blended from those around them.
// Both count from their top left corners. What img holds in the hole is never read, and a hole that covers it all turns grey.
func Fill(img *image.NRGBA, hole *image.Gray) *image.NRGBA {
	size, origin := img.Rect.Size(), img.Rect.Min
	erased := func(x, y int) bool { return hole.GrayAt(hole.Rect.Min.X+x, hole.Rect.Min.Y+y).Y != 0 }
	half := halve(size, func(x, y int) cell {
		if erased(x, y) {
			return cell{}
		}
		r, g, b, a := img.NRGBAAt(origin.X+x, origin.Y+y).RGBA()
		return cell{shade{float32(r), float32(g), float32(b), float32(a)}, 1}
	})
	half.fill()

	filled := imaging.Clone(img)
	filled.Rect = img.Rect
	for y := range size.Y {
		for x := range size.X {
			if erased(x, y) {
				filled.SetRGBA64(origin.X+x, origin.Y+y, half.enlarged(x, y).color())
			}
		}
	}
	return filled
}
