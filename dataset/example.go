// Package dataset builds, stores and reads Fovea's training data.
//
// A dataset is a folder of Parquet files with a manifest. [BuildSwitch], [BuildDirect],
// [BuildProposal] and [BuildSeg] make one from annotated images, and [Import] from conversations;
// all take their input from package source.
// [Open] reads one back as a stream of [Example] values.
package dataset

import (
	"os"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
)

// Example is one row of a dataset: a conversation about some images.
type Example struct {
	ID       string
	Images   []Image // the source image of each image part of Messages, in order; never a crop
	Messages []chat.Message
	Kind     Kind     // empty in imported data
	Objects  []Object // what the row is about
	Source   string   // the format of the source that it came from
	// GeneratedBy names the model that wrote its text or found its box. It is empty if none did.
	GeneratedBy string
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

// Kind says what a row teaches.
type Kind string

// The kinds of switch row.
const (
	Positive Kind = "positive" // every object is plainly visible
	Absent   Kind = "absent"   // an object is not in the image
	Tiny     Kind = "tiny"     // an object is too small for the encoder to see
	Indirect Kind = "indirect" // an object is named only by its use
	Evidence Kind = "evidence" // the prompt holds a chain of evidence, and the target is the final answer
)

// The kinds of proposal row.
const (
	Region Kind = "region" // where in the whole image to look
	Boxes  Kind = "boxes"  // each instance within a region
)

// The kinds of seg row.
const (
	Segment   Kind = "segment"   // a class's mask on the whole image
	Outlined  Kind = "box-mask"  // one instance's mask, given a region and a box
	Referring Kind = "referring" // the mask of what a phrase picks out
	Reasoning Kind = "reasoning" // the masks that answer a question
)

// Refuses reports whether rows of this kind have a refusal as their target in switch data.
func (k Kind) Refuses() bool { return k == Absent || k == Tiny || k == Indirect }

// Box is a rectangle in the pixels of the upright source image.
type Box = geom.Box

// Object is one instance that a row is about, under the source's class name.
type Object struct {
	Name   string
	Box    *Box // nil when the object is absent
	Mask   *Mask
	Ignore *Mask // pixels that leave the mask's loss
}

// Mask is a set of the upright source image's pixels, as compressed COCO RLE.
type Mask = mask.Mask

// Split names a part of a dataset.
type Split string

// The splits of a dataset.
const (
	Train Split = "train"
	Val   Split = "val"
)

var splits = []Split{Train, Val}
