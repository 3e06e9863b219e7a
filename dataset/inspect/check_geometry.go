package inspect

import (
	"fmt"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// overhang is how many pixels rounding may carry a box past the edge of its image.
const overhang = 0.01

// checkGeometry holds each crop to its own image, and all else to the row's first.
func (s *suspect) checkGeometry() {
	var first *checkedImage
	if len(s.images) > 0 {
		first = s.images[0]
	}
	for i, part := range chat.ImageParts(s.Messages) {
		owner := fmt.Sprintf("image %d", i+1)
		s.checkBox(s.images[i], part.Box, "the crop of "+owner)
		s.checkMask(s.images[i], part.Mask, "the mask of "+owner)
	}
	for i, message := range s.Messages {
		for _, part := range message.Content {
			if part.Type == chat.TextPart && part.Box != nil {
				s.checkBox(first, part.Box, fmt.Sprintf("a box in turn %d", i+1))
			}
		}
	}
	for i, object := range s.Objects {
		owner := fmt.Sprintf("object %d (%s)", i+1, object.Name)
		s.checkBox(first, object.Box, "the box of "+owner)
		s.checkMask(first, object.Mask, "the mask of "+owner)
		s.checkMask(first, object.Ignore, "the ignore mask of "+owner)
	}
}

func (s *suspect) checkBox(image *checkedImage, box *dataset.Box, what string) {
	switch {
	case box == nil:
	case image == nil:
		s.blame(source.BadBox, "%s has no image to lie on", what)
	case image.err == nil && !boundsOf(image.Header).Grow(overhang, overhang).Contains(*box):
		s.blame(source.BadBox, "%s, [%.6g, %.6g, %.6g, %.6g], reaches outside the %dx%d image",
			what, box.X0, box.Y0, box.X1, box.Y1, image.Width, image.Height)
	}
}

func (s *suspect) checkMask(image *checkedImage, mask *dataset.Mask, what string) {
	switch {
	case mask == nil:
	case image == nil:
		s.blame(BadMask, "%s has no image to lie on", what)
	case image.err == nil && (mask.Width != image.Width || mask.Height != image.Height):
		s.blame(BadMask, "%s is %dx%d, and the image is %dx%d", what, mask.Width, mask.Height, image.Width, image.Height)
	}
}

func boundsOf(image picture.Header) dataset.Box {
	return dataset.Box{X1: float64(image.Width), Y1: float64(image.Height)}
}
