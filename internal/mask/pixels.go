package mask

import (
	"bytes"
	"image"
	"image/png"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// FromGray returns the mask of a window's non-zero pixels. The window lies at its Rect on a canvas
// of the given size, and what overhangs the canvas is left out.
func FromGray(window *image.Gray, height, width int) Mask {
	r := window.Rect.Intersect(Mask{Height: height, Width: width}.canvas())
	var inside spans
	for x := r.Min.X; x < r.Max.X; x++ {
		for y, at := r.Min.Y, window.PixOffset(x, r.Min.Y); y < r.Max.Y; y, at = y+1, at+window.Stride {
			if window.Pix[at] != 0 {
				inside.add(x*height+y, x*height+y+1)
			}
		}
	}
	return inside.mask(height, width)
}

// Window draws the part of the mask within r, as 255 on 0. It may overhang the canvas.
func (m Mask) Window(r image.Rectangle) *image.Gray {
	if r.Empty() {
		return &image.Gray{Rect: r}
	}
	window := image.NewGray(r)
	for strip := range m.strips(r) {
		top := window.PixOffset(strip.Min.X, strip.Min.Y)
		for y := range strip.Dy() {
			window.Pix[top+y*window.Stride] = 255
		}
	}
	return window
}

// Upright takes a mask on an image stored with the given EXIF orientation (1 to 8), and returns
// it on the same image turned upright.
func (m Mask) Upright(orientation int) Mask {
	if orientation < 2 || orientation > 8 || m.Check() != nil {
		return m
	}
	turn := func(r image.Rectangle) image.Rectangle {
		b := geom.Of(r).Upright(orientation, float64(m.Width), float64(m.Height))
		return image.Rect(int(b.X0), int(b.Y0), int(b.X1), int(b.Y1))
	}
	window := image.NewGray(turn(m.Bounds()))
	for strip := range m.strips(m.canvas()) {
		line := turn(strip)
		for y := line.Min.Y; y < line.Max.Y; y++ {
			for x := line.Min.X; x < line.Max.X; x++ {
				window.Pix[window.PixOffset(x, y)] = 255
			}
		}
	}
	canvas := turn(m.canvas())
	return FromGray(window, canvas.Dy(), canvas.Dx())
}

// PNG returns the whole mask as an 8-bit grey image file, 255 on 0.
func (m Mask) PNG() ([]byte, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err := png.Encode(&file, m.Window(m.canvas()))
	return file.Bytes(), err
}
