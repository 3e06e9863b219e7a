package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/internal/mask"
)

// Outline is an instance's shape, as polygons or as either form of COCO's RLE. It is not decoded
// until its mask is asked for, so it takes little memory and a bad one spoils nothing else.
type Outline struct {
	shape segmentation
	index int // in the file's annotations
	id    id
}

// Exists reports whether the instance was annotated with a shape, sound or not.
func (o Outline) Exists() bool { return o.shape != "" }

// Equal reports whether two outlines are written alike, wherever they came from.
func (o Outline) Equal(other Outline) bool { return o.shape == other.shape }

// Mask draws the outline on an image of the annotated size. An error names the annotation.
func (o Outline) Mask(height, width int) (mask.Mask, error) {
	if !o.Exists() {
		return mask.Mask{}, fmt.Errorf("%s has no segmentation", recordName("annotations", o.index, o.id))
	}
	drawn, err := drawSegmentation(o.shape.text(), height, width)
	if err != nil {
		return mask.Mask{}, fmt.Errorf("%s: bad segmentation: %w", recordName("annotations", o.index, o.id), err)
	}
	return drawn, nil
}

func drawSegmentation(text jsontext.Value, height, width int) (mask.Mask, error) {
	if text.Kind() == '{' {
		var rle mask.Mask
		if err := rle.UnmarshalJSON(text); err != nil {
			return mask.Mask{}, err
		}
		if rle.Height != height || rle.Width != width {
			return mask.Mask{}, fmt.Errorf("the RLE's size is [%d, %d], but the image's [height, width] is [%d, %d]",
				rle.Height, rle.Width, height, width)
		}
		return rle, nil
	}
	var parts []numbers
	if json.Unmarshal(text, &parts) != nil || slices.ContainsFunc(parts, func(part numbers) bool { return part == nil }) {
		return mask.Mask{}, errors.New("it must be an RLE or a list of polygons, [[x, y, x, y, ...], ...]")
	}
	polygons := make([][]float64, len(parts))
	for i, part := range parts {
		polygons[i] = part
	}
	return mask.FromPolygons(polygons, height, width)
}

// segmentation is a JSON value without its white space, or empty if the value holds nothing.
// Polygons are most of a COCO file, so a value that needs only the characters of packable is kept
// at two of them a byte, after packedMark.
type segmentation string

const (
	packable   = " 0123456789.,[]-" // the space fills the last byte
	packedMark = 0                  // starts no JSON value
	unpackable = 0xff
)

// packedCodes holds each character's place in packable. All white space counts as the space.
var packedCodes = func() (codes [256]byte) {
	for character := range codes {
		codes[character] = unpackable
	}
	for code, character := range packable {
		codes[character] = byte(code)
	}
	codes['\t'], codes['\n'], codes['\r'] = 0, 0, 0
	return codes
}()

func (s *segmentation) UnmarshalJSON(data []byte) error {
	if isBlank(data) {
		return nil
	}
	if packed, ok := pack(data); ok {
		*s = packed
		return nil
	}
	text := jsontext.Value(data).Clone()
	err := text.Compact()
	*s = segmentation(text)
	return err
}

// isBlank spots the ways in which tools write that there is no shape, such as null, [] and [[]].
func isBlank(data []byte) bool {
	return string(data) == "null" || !slices.ContainsFunc(data, func(character byte) bool {
		return strings.IndexByte("[]{}\", \t\r\n", character) < 0
	})
}

func pack(data []byte) (segmentation, bool) {
	packed := append(make([]byte, 0, 1024), packedMark)
	var waiting byte
	for _, character := range data {
		switch code := packedCodes[character]; {
		case code == unpackable:
			return "", false
		case code == 0:
		case waiting == 0:
			waiting = code << 4
		default:
			packed, waiting = append(packed, waiting|code), 0
		}
	}
	if waiting != 0 {
		packed = append(packed, waiting)
	}
	return segmentation(packed), true
}

func (s segmentation) text() jsontext.Value {
	if s[0] != packedMark {
		return jsontext.Value(s)
	}
	text := make(jsontext.Value, 0, 2*len(s))
	for _, pair := range []byte(s[1:]) {
		text = append(text, packable[pair>>4], packable[pair&0xf])
	}
	return text
}
