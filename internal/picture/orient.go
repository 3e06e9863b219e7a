package picture

import (
	"bytes"
	"image"

	"github.com/bep/imagemeta"
	"github.com/disintegration/imaging"
)

// exifFormats lists the formats that can carry EXIF data, by their names in package image.
var exifFormats = map[string]imagemeta.ImageFormat{
	"jpeg": imagemeta.JPEG,
	"png":  imagemeta.PNG,
	"tiff": imagemeta.TIFF,
	"webp": imagemeta.WebP,
}

// turns maps each EXIF orientation but the upright 1 to its cure. imaging rotates anticlockwise.
var turns = map[int]func(image.Image) *image.NRGBA{
	2: imaging.FlipH,
	3: imaging.Rotate180,
	4: imaging.FlipV,
	5: imaging.Transpose,
	6: imaging.Rotate270,
	7: imaging.Transverse,
	8: imaging.Rotate90,
}

// StoredSize returns the size of the pixels as the file holds them, before they are turned.
func (h Header) StoredSize() (width, height int) {
	if h.Orientation >= 5 {
		return h.Height, h.Width
	}
	return h.Width, h.Height
}

// readOrientation returns a file's EXIF orientation, or 1 if that is absent or damaged.
func readOrientation(data []byte, format string) int {
	orientation := 1
	exifFormat, ok := exifFormats[format]
	if !ok {
		return orientation
	}
	_, _ = imagemeta.Decode(imagemeta.Options{
		R:           bytes.NewReader(data),
		ImageFormat: exifFormat,
		Sources:     imagemeta.EXIF,
		// Other directories describe other images, such as the thumbnail.
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Namespace == "IFD0" && tag.Tag == "Orientation" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			if value, ok := tag.Value.(uint16); ok && turns[int(value)] != nil {
				orientation = int(value)
			}
			return imagemeta.ErrStopWalking
		},
	})
	return orientation
}

func turnUpright(img *image.NRGBA, orientation int) *image.NRGBA {
	if turn, ok := turns[orientation]; ok {
		return turn(img)
	}
	return img
}
