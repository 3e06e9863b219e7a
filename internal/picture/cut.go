package picture

import (
	"image"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
)

// dimming divides the brightness of the pixels outside a mask.
const dimming = 3

// Cut returns what an image part shows: the pixels nearest to box, or all of them if it is nil,
// and dimmed outside keep unless that is nil. Both count from the top left corner of the whole
// image. The result may share img's pixels, which are left unchanged.
func Cut(img image.Image, box *geom.Box, keep *mask.Mask) image.Image {
	view := image.Rectangle{Max: img.Bounds().Size()}
	if box != nil {
		view = box.Pixels(view)
		img = crop(img, view)
	}
	if keep == nil {
		return img
	}
	// Transparency is blended first, or it would turn white after the dimming.
	dimmed := imaging.Clone(overWhite(img))
	for i, kept := range keep.Window(view).Pix {
		if kept == 0 {
			for channel := range 3 {
				dimmed.Pix[4*i+channel] /= dimming
			}
		}
	}
	return dimmed
}

// crop converts only the pixels in view, if the type of image allows that.
func crop(img image.Image, view image.Rectangle) *image.NRGBA {
	whole, ok := img.(interface {
		SubImage(image.Rectangle) image.Image
	})
	if !ok {
		return imaging.Crop(img, view.Add(img.Bounds().Min))
	}
	return toNRGBA(whole.SubImage(view.Add(img.Bounds().Min)))
}

// Zoom returns a part of an image, enlarged to the size of the whole.
func Zoom(img image.Image, part image.Rectangle) image.Image {
	return Bicubic.resize(overWhite(crop(img, part)), img.Bounds().Size())
}
