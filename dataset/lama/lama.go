// Package lama erases objects with LaMa (Suvorov et al., 2022), from a TorchScript file such as big-lama.pt. It needs libtorch.
package lama

import (
	"context"
	"fmt"
	"image"
	"image/color"
	"os"
	"slices"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

const (
	longestSide = 1024 // a larger image's hole is filled at this size
	multiple    = 8    // that the network's sides must be
	channels    = 3
)

// Model is a dataset.Eraser.
type Model struct {
	device *tensor.Device
	script tensor.Script
}

// Open loads a file whose forward takes an image [1, 3, height, width] and a mask [1, 1, height, width],
// both from 0 to 1, and returns such an image. The file is a program, and must be trusted.
func Open(path, device string) (*Model, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	d, err := tensor.Open(device)
	if err != nil {
		return nil, err
	}
	m := &Model{device: d}
	if err := d.Run(func() { m.script = d.LoadScript(path) }); err != nil {
		d.Close()
		return nil, fmt.Errorf("%s is not a TorchScript file: %w", path, err)
	}
	return m, nil
}

// Close frees the model.
func (m *Model) Close() {
	_ = m.device.Run(m.script.Free)
	m.device.Close()
}

// Erase paints over the pixels where hole is not zero, and leaves the others as they are.
func (m *Model) Erase(ctx context.Context, img *image.NRGBA, hole *image.Gray) (*image.NRGBA, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	small := imaging.Fit(img, longestSide, longestSide, imaging.Box)
	size := small.Rect.Size()
	filled, err := m.fill(small, imaging.Resize(hole, size.X, size.Y, imaging.Box))
	if err != nil {
		return nil, fmt.Errorf("LaMa: %w", err)
	}
	filled = imaging.Resize(filled, img.Rect.Dx(), img.Rect.Dy(), imaging.CatmullRom)
	for y := range filled.Rect.Dy() {
		for x := range filled.Rect.Dx() {
			if hole.GrayAt(hole.Rect.Min.X+x, hole.Rect.Min.Y+y).Y == 0 {
				filled.SetNRGBA(x, y, img.NRGBAAt(img.Rect.Min.X+x, img.Rect.Min.Y+y))
			}
		}
	}
	return filled, nil
}

// fill runs the network, on sides that are padded by mirroring.
func (m *Model) fill(img, hole *image.NRGBA) (*image.NRGBA, error) {
	size := img.Rect.Size()
	width, height := (size.X+multiple-1)/multiple*multiple, (size.Y+multiple-1)/multiple*multiple
	plane := width * height
	pixels, mask := make([]float32, channels*plane), make([]float32, plane)
	for i := range plane {
		at := img.PixOffset(mirror(i%width, size.X), mirror(i/width, size.Y))
		mask[i] = float32(min(hole.Pix[at], 1))
		for c := range channels {
			pixels[c*plane+i] = float32(img.Pix[at+c]) / 255
		}
	}
	d, shape := m.device, []int{1, channels, height, width}
	err := d.Run(func() {
		d.Scope(func() {
			out := m.script.Forward(d.FromFloats(pixels, shape...), d.FromFloats(mask, 1, 1, height, width))
			if !slices.Equal(out.Shape(), shape) {
				tensor.Check(fmt.Errorf("it returned the shape %v for an image of %v", out.Shape(), shape))
			}
			pixels = out.Floats()
		})
	})
	if err != nil {
		return nil, err
	}
	filled := image.NewNRGBA(img.Rect)
	for y := range size.Y {
		for x := range size.X {
			level := func(c int) uint8 { return uint8(min(max(pixels[c*plane+y*width+x], 0), 1)*255 + 0.5) }
			filled.SetNRGBA(x, y, color.NRGBA{level(0), level(1), level(2), 255})
		}
	}
	return filled, nil
}

// mirror reflects a place past the end back into a length.
func mirror(at, length int) int {
	at %= 2 * length
	return min(at, 2*length-1-at)
}
