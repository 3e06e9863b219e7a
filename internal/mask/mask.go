// Package mask holds segmentation masks in COCO's run-length encoding.
package mask

// Mask is a set of an image's pixels, as compressed COCO RLE.
type Mask struct {
	Height, Width int
	Counts        string
}
