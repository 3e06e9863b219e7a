// Package dataset builds, stores and reads Fovea's training data.
//
// A dataset is a folder of Parquet files with a manifest. [BuildSwitch] makes one from annotated
// images and [Import] from conversations; both take their input from package source.
// [Open] reads one back as a stream of [Example] values.
package dataset

import (
	"os"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// Example is one row of a dataset: a conversation about some images.
type Example struct {
	ID       string
	Images   []Image // one for each image part of Messages, in order
	Messages []chat.Message
	Kind     Kind     // empty outside switch data
	Objects  []Object // what the row is about
}

// Image is an encoded image, held in the row or in a file.
type Image struct {
	Bytes []byte
	Path  string
}

// Read returns the encoded image.
func (i Image) Read() ([]byte, error) {
	if len(i.Bytes) > 0 {
		return i.Bytes, nil
	}
	return os.ReadFile(i.Path)
}

// Kind says why a row of switch data is answered or refused.
type Kind string

// The kinds of switch row.
const (
	Positive Kind = "positive" // every object is plainly visible
	Absent   Kind = "absent"   // an object is not in the image
	Tiny     Kind = "tiny"     // an object is too small for the encoder to see
)

// Refuses reports whether rows of this kind have a refusal as their target.
func (k Kind) Refuses() bool { return k == Absent || k == Tiny }

// Box is a rectangle in the pixels of the upright source image.
type Box = geom.Box

// Object is one instance that a row is about, under the source's class name.
type Object struct {
	Name string
	Box  *Box // nil when the object is absent
	Mask *Mask
}

// Mask is a segmentation mask as compressed COCO RLE.
type Mask struct {
	Height, Width int
	Counts        string
}

// Split names a part of a dataset.
type Split string

// The splits of a dataset.
const (
	Train Split = "train"
	Val   Split = "val"
)

var splits = []Split{Train, Val}
