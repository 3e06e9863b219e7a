package dataset

import (
	"hash/maphash"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// Measure returns a box's long side at the dataset's encoder size, and whether that makes it tiny.
// Whole is the bounds of its image.
func (m Manifest) Measure(box, whole Box) (side float64, tiny bool) {
	side = max(box.Width(), box.Height()) * encoderScale(whole, m.EncoderSize)
	return side, side+rounding < TinySide
}

// Bounds returns the object's box, or else that of its mask. It is nil for an absent object.
func (o Object) Bounds() *Box {
	if o.Box == nil && o.Mask != nil {
		return new(geom.Of(o.Mask.Bounds()))
	}
	return o.Box
}

// ImageKey is equal for the rows that show one image. It is good only within a process.
type ImageKey struct {
	path     string
	embedded uint64
}

var imageSeed = maphash.MakeSeed()

// Key identifies the image without reading its file.
func (i Image) Key() ImageKey { return ImageKey{i.Path, maphash.Bytes(imageSeed, i.Bytes)} }
