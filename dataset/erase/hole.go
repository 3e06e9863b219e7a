package erase

import (
	"image"
	"image/draw"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
)

// Outlines are drawn tight, and an object's blur and colour reach past them.
const (
	marginPercent = 2 // of the image's long side
	minMargin     = 3 // pixels
)

// Hole returns the pixels to erase from an image of this size, as 255 on 0: the boxes and masks, and a margin around them.
func Hole(size image.Point, boxes []geom.Box, masks []mask.Mask) *image.Gray {
	bounds := image.Rectangle{Max: size}
	hole := mask.Union(mask.Mask{}, masks...).Window(bounds)
	for _, box := range boxes {
		if box.Gap(geom.Of(bounds)) == 0 {
			draw.Draw(hole, box.Pixels(bounds), image.White, image.Point{}, draw.Src)
		}
	}
	margin := max((max(size.X, size.Y)*marginPercent+50)/100, minMargin)
	return growAndTranspose(growAndTranspose(hole, margin), margin)
}

// growAndTranspose widens each row's runs by margin at both ends, and returns the rows as columns.
func growAndTranspose(hole *image.Gray, margin int) *image.Gray {
	width, height := hole.Rect.Dx(), hole.Rect.Dy()
	grown := image.NewGray(image.Rect(0, 0, height, width))
	for y := range height {
		next := 0 // the first pixel of the row that may still need marking
		for x, level := range hole.Pix[y*hole.Stride:][:width] {
			if level != 0 {
				for next = max(next, x-margin); next <= min(x+margin, width-1); next++ {
					grown.Pix[next*grown.Stride+y] = 255
				}
			}
		}
	}
	return grown
}
