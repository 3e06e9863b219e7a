package picture

import (
	"image"
	"image/color"

	"github.com/disintegration/imaging"
)

// convert turns a decoder's output into 8-bit pixels that fill the size its header gave.
func convert(stored image.Image, _ string, header Header) *image.NRGBA {
	img := toNRGBA(stored)
	// A GIF's first frame may cover only a part of its screen.
	if width, height := header.StoredSize(); stored.Bounds() != image.Rect(0, 0, width, height) {
		return imaging.Paste(imaging.New(width, height, color.Transparent), img, stored.Bounds().Min)
	}
	return img
}

// toNRGBA returns an image whose bounds start at the origin. It shares img's pixels if it can.
func toNRGBA(img image.Image) *image.NRGBA {
	origin := image.Rectangle{Max: img.Bounds().Size()}
	switch img := img.(type) {
	case *image.NRGBA:
		return &image.NRGBA{Pix: img.Pix, Stride: img.Stride, Rect: origin}
	case *image.RGBA:
		if img.Opaque() {
			return &image.NRGBA{Pix: img.Pix, Stride: img.Stride, Rect: origin}
		}
	case *image.Paletted:
		return imaging.Clone(withFullPalette(img))
	}
	return imaging.Clone(img)
}

// withFullPalette makes indices past the end of the palette black, as Pillow does. imaging would
// panic on them, in a goroutine of its own.
func withFullPalette(img *image.Paletted) *image.Paletted {
	full := *img
	full.Palette = make(color.Palette, 256)
	for i := copy(full.Palette, img.Palette); i < len(full.Palette); i++ {
		full.Palette[i] = color.Black
	}
	return &full
}
