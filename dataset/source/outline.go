package source

import (
	"fmt"

	"github.com/fovea-vlm/fovea/internal/mask"
)

// Outline is an instance's shape, as polygons or as either form of COCO's RLE. It is not decoded
// until its mask is asked for, so it takes little memory and a bad one spoils nothing else.
type Outline struct {
	shape segmentation
	index int // in the file's annotations
	id    id
	drawn func(height, width int) (mask.Mask, error) // in place of shape, for formats other than COCO's
}

// Exists reports whether the instance was annotated with a shape, sound or not.
func (o Outline) Exists() bool { return o.shape != "" || o.drawn != nil }

// Equal reports whether two outlines are written alike, wherever they came from.
func (o Outline) Equal(other Outline) bool {
	return o.shape == other.shape && o.drawn == nil && other.drawn == nil
}

// Mask draws the outline on an image of the annotated size. An error names the annotation.
func (o Outline) Mask(height, width int) (mask.Mask, error) {
	if o.drawn != nil {
		return o.drawn(height, width)
	}
	if !o.Exists() {
		return mask.Mask{}, fmt.Errorf("%s has no segmentation", recordName("annotations", o.index, o.id))
	}
	drawn, err := o.shape.draw(height, width)
	if err != nil {
		return mask.Mask{}, fmt.Errorf("%s: bad segmentation: %w", recordName("annotations", o.index, o.id), err)
	}
	return drawn, nil
}
