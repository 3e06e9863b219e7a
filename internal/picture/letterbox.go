package picture

import (
	"fmt"
	"image"
)

// Letterbox holds every setting that decides SAM's input pixels, so two equal values give equal
// pixels. It scales an image into the top left corner of a square, and leaves the rest zero.
type Letterbox struct {
	// Size is the side of the square.
	Size   int    `json:"size"`
	Filter Filter `json:"filter"`
	// A sample of 0 to 255 becomes (sample*Rescale - Mean) / Std.
	Rescale float64    `json:"rescale"`
	Mean    [3]float64 `json:"mean"`
	Std     [3]float64 `json:"std"`
}

// LoadSAM reads the preprocessor of a SAM checkpoint.
func LoadSAM(dir string) (Letterbox, error) {
	return load(dir, config.sam, config{
		DoResize: true, Size: extent{"longest_edge": 1024}, Resample: Bilinear,
		DoPad: true, PadSize: extent{"height": 1024, "width": 1024},
		DoRescale: true, RescaleFactor: 1.0 / 255, DoNormalize: true,
		Mean: channels{0.485, 0.456, 0.406},
		Std:  channels{0.229, 0.224, 0.225},
	})
}

func (c config) sam() (Letterbox, error) {
	p, err := c.shared("SamImageProcessor")
	l := Letterbox{Size: c.Size["longest_edge"], Filter: p.Filter, Rescale: p.Rescale, Mean: p.Mean, Std: p.Std}
	switch {
	case err != nil:
		return l, err
	case !c.DoResize:
		return l, notImplemented("do_resize", false, "true")
	case l.Size < 1 || l.Size > maxScaledSide:
		return l, notImplemented("size", c.Size, fmt.Sprintf("a longest_edge of 1 to %d", maxScaledSide))
	case c.DoCenterCrop:
		return l, notImplemented("do_center_crop", true, "false")
	case !c.DoPad:
		return l, notImplemented("do_pad", false, "true")
	case c.PadSize["height"] != l.Size || c.PadSize["width"] != l.Size:
		return l, notImplemented("pad_size", c.PadSize, "a square whose side is the longest_edge of size")
	}
	return l, nil
}

// Scaled returns the part of the square that an image of this size fills. The rounding is
// transformers' own, except that a sliver keeps one pixel where transformers fails.
func (l Letterbox) Scaled(size image.Point) image.Point {
	scale := float64(l.Size) / float64(max(size.X, size.Y, 1))
	scaled := func(side int) int { return atLeastOne(int(float64(float64(side)*scale) + 0.5)) }
	return image.Pt(scaled(size.X), scaled(size.Y))
}

// Pixels returns the encoder's input for an image that is not empty, as [3, Size, Size].
// Transparency is blended onto white.
func (l Letterbox) Pixels(img image.Image) []float32 {
	scaled := l.Filter.resize(overWhite(img), l.Scaled(img.Bounds().Size()))
	pixels := make([]float32, 3*l.Size*l.Size)
	newLevels(l.Rescale, l.Mean, l.Std).write(pixels, image.Pt(l.Size, l.Size), scaled, scaled.Rect)
	return pixels
}
