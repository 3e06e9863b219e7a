package picture

import (
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/disintegration/imaging"
)

// convert turns a decoder's output into 8-bit pixels that fill the size its header gave.
func convert(stored image.Image, format string, header Header) *image.NRGBA {
	if format == "webp" {
		stretchVideoRange(stored)
	}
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
	case *image.YCbCr, *image.CMYK:
		// Package draw converts these faster than imaging does.
		opaque := image.NewRGBA(origin)
		draw.Draw(opaque, origin, img, img.Bounds().Min, draw.Src)
		return &image.NRGBA{Pix: opaque.Pix, Stride: opaque.Stride, Rect: origin}
	case *image.NYCbCrA:
		translucent := toNRGBA(&img.YCbCr)
		for y := range origin.Dy() {
			for x, alpha := range img.A[y*img.AStride:][:origin.Dx()] {
				translucent.Pix[translucent.PixOffset(x, y)+3] = alpha
			}
		}
		return translucent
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

// stretchVideoRange corrects a lossy WebP image in place. Its luma spans 16 to 235 and its chroma
// 16 to 240, but Go reads both as JPEG's 0 to 255, which washes the colours out.
func stretchVideoRange(img image.Image) {
	switch img := img.(type) {
	case *image.NYCbCrA:
		stretchVideoRange(&img.YCbCr)
	case *image.YCbCr:
		stretch(img.Y, 16, 0, 255.0/219)
		stretch(img.Cb, 128, 128, 255.0/224)
		stretch(img.Cr, 128, 128, 255.0/224)
	}
}

// stretch multiplies each sample's distance from one level by gain, and adds it to another.
func stretch(samples []uint8, from, to, gain float64) {
	var table [256]uint8
	for level := range table {
		table[level] = uint8(min(max(math.Round(to+(float64(level)-from)*gain), 0), 255))
	}
	for i, level := range samples {
		samples[i] = table[level]
	}
}

// overWhite blends any transparency onto a white background. It leaves img unchanged.
func overWhite(img image.Image) *image.NRGBA {
	source := toNRGBA(img)
	if source.Opaque() {
		return source
	}
	blended := imaging.Clone(source)
	for i := 0; i < len(blended.Pix); i += 4 {
		pixel := blended.Pix[i : i+4]
		alpha := uint32(pixel[3])
		for channel := range 3 {
			pixel[channel] = uint8((uint32(pixel[channel])*alpha + 255*(255-alpha) + 127) / 255)
		}
		pixel[3] = 255
	}
	return blended
}
