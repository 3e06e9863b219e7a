// Package picture decodes image files and turns them into the pixel tensors that models read.
//
// JPEG, PNG, GIF, WebP, BMP and TIFF are recognised by their content. Every size and image that
// the package returns is upright: the EXIF orientation has been applied.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers the format
	"image/jpeg"
	"image/png"
	"os"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	_ "golang.org/x/image/webp" // registers the format

	"github.com/fovea-vlm/fovea/internal/picture/jpegscan"
)

// Larger images are refused before they are decoded.
const (
	MaxPixels = 128_000_000 // 512 MB at four bytes a pixel
	MaxSide   = 65_535      // as in JPEG and GIF
)

// Every decoding error wraps one of these.
var (
	// ErrUnsupported marks a file that may be sound, but whose format or variant cannot be read.
	ErrUnsupported = errors.New("unsupported image")
	// ErrCorrupt marks a file that is empty, cut short or damaged.
	ErrCorrupt = errors.New("corrupt image")
	// ErrTooLarge marks an image beyond [MaxPixels] or [MaxSide].
	ErrTooLarge = errors.New("image too large")
)

// Header describes an image without its pixels.
type Header struct {
	// Width and Height are those of the upright image.
	Width, Height int
	// Orientation is the EXIF value, 1 to 8, that turns the stored pixels upright.
	Orientation int
}

// Measure reads an image's header. It does not notice damage to the pixel data.
func Measure(data []byte) (Header, error) {
	if len(data) == 0 {
		return Header{}, fmt.Errorf("%w: the file is empty", ErrCorrupt)
	}
	if isAnimatedWebP(data) {
		return Header{}, fmt.Errorf("%w: animated WebP", ErrUnsupported)
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return Header{}, classify(format, err)
	}
	return newHeader(config.Width, config.Height, readOrientation(data, format))
}

// newHeader takes the size of the stored pixels, and holds it to the limits.
func newHeader(width, height, orientation int) (Header, error) {
	if width < 1 || height < 1 {
		return Header{}, fmt.Errorf("%w: its size is %dx%d", ErrCorrupt, width, height)
	}
	if max(width, height) > MaxSide || width > MaxPixels/height {
		return Header{}, fmt.Errorf("%w: it is %dx%d, and the limits are %d megapixels and %d pixels a side",
			ErrTooLarge, width, height, MaxPixels/1_000_000, MaxSide)
	}
	header := Header{Width: width, Height: height, Orientation: orientation}
	header.Width, header.Height = header.StoredSize()
	return header, nil
}

// Check reads a whole image to prove that [Decode] will accept it, and returns its header.
func Check(data []byte) (Header, error) {
	if header, _, ok := scanPlainJPEG(data); ok {
		return header, nil
	}
	_, _, header, err := decodeStored(data)
	return header, err
}

// Examine is [Check], and also returns the picture's likeness.
func Examine(data []byte) (Header, Likeness, error) {
	if header, means, ok := scanPlainJPEG(data); ok {
		return header, newLikeness(means, header), nil
	}
	stored, format, header, err := decodeStored(data)
	if err != nil {
		return Header{}, Likeness{}, err
	}
	return header, newLikeness(blockMeans(overWhite(convert(stored, format, header))), header), nil
}

// scanPlainJPEG vouches for most JPEG files without decoding them, and returns their blocks' mean
// luma. It leaves any other file, and so every error, to the decoders.
func scanPlainJPEG(data []byte) (header Header, means *image.Gray, ok bool) {
	file, ok := jpegscan.Parse(data)
	if !ok {
		return Header{}, nil, false
	}
	orientation := 1
	if file.HasEXIF {
		orientation = readOrientation(data, "jpeg")
	}
	header, err := newHeader(file.Width, file.Height, orientation)
	if err != nil {
		return Header{}, nil, false
	}
	means, ok = file.Scan()
	return header, means, ok
}

// Decode returns an image's upright pixels, or those of an animated GIF's first frame.
//
// Alpha is kept, and so is the colour under it. Samples of 16 bits are scaled to 8, where Pillow
// clips grey ones at 255.
func Decode(data []byte) (*image.NRGBA, error) {
	stored, format, header, err := decodeStored(data)
	if err != nil {
		return nil, err
	}
	return turnUpright(convert(stored, format, header), header.Orientation), nil
}

// Open reads and decodes an image file.
func Open(path string) (*image.NRGBA, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	img, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return img, nil
}

func decodeStored(data []byte) (stored image.Image, format string, header Header, err error) {
	header, err = Measure(data)
	if err != nil {
		return nil, "", Header{}, err
	}
	stored, format, err = image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, "", Header{}, classify(format, err)
	}
	return stored, format, header, nil
}

// isAnimatedWebP spots the one valid kind of WebP file that its decoder would call damaged.
func isAnimatedWebP(data []byte) bool {
	const flagsOffset, animationFlag = 20, 0x02
	return len(data) > flagsOffset && string(data[8:16]) == "WEBPVP8X" && data[flagsOffset]&animationFlag != 0
}

// classify tells a decoder's refusal of a valid file from its discovery of damage.
func classify(format string, err error) error {
	switch {
	case errors.Is(err, image.ErrFormat):
		return fmt.Errorf("%w: not a JPEG, PNG, GIF, WebP, BMP or TIFF file", ErrUnsupported)
	case errors.Is(err, bmp.ErrUnsupported), errors.As(err, new(jpeg.UnsupportedError)),
		errors.As(err, new(png.UnsupportedError)), errors.As(err, new(tiff.UnsupportedError)):
		return fmt.Errorf("%w: %w", ErrUnsupported, err)
	default:
		return fmt.Errorf("%w (%s): %w", ErrCorrupt, format, err)
	}
}
