package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/internal/mask"
)

// segmentation is a JSON value without its white space, or empty if the value holds nothing.
//
// Polygons with up to two decimals are most of a COCO file, so they are packed without loss, at
// about two bytes a coordinate: after packedMark, each is a varint of its step in hundredths from
// the vertex before. Steps from zero up are stored one higher, which leaves zero to end a polygon.
type segmentation string

const (
	packedMark      = 0 // starts no JSON value
	endOfPolygon    = 0
	maxPackedDigits = 10 // keeps the hundredths exact as a float64
)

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

// pack fails unless data is a list of lists of numbers in whole hundredths.
func pack(data []byte) (segmentation, bool) {
	s := scanner{text: data}
	if packed := s.polygons(make([]byte, 0, 1024)); !s.failed {
		return segmentation(packed), true
	}
	return "", false
}

func (s segmentation) unpack() [][]float64 {
	var polygons [][]float64
	var polygon []float64
	var last, beforeLast int64
	for packed := []byte(s[1:]); len(packed) > 0; {
		step, length := binary.Varint(packed)
		packed = packed[length:]
		if step == endOfPolygon {
			polygons, polygon, last, beforeLast = append(polygons, polygon), nil, 0, 0
			continue
		}
		if step > 0 {
			step--
		}
		last, beforeLast = beforeLast+step, last
		polygon = append(polygon, float64(last)/100)
	}
	return polygons
}

// draw rasterises a segmentation that is not empty.
func (s segmentation) draw(height, width int) (mask.Mask, error) {
	switch s[0] {
	case packedMark:
		return mask.FromPolygons(s.unpack(), height, width)
	case '{':
		return drawRLE([]byte(s), height, width)
	}
	if strings.HasPrefix(string(s), "[{") {
		return drawRLEs([]byte(s), height, width)
	}
	return drawPolygons([]byte(s), height, width)
}

func drawRLE(text []byte, height, width int) (mask.Mask, error) {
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

// drawRLEs unites a list of them, as refCLEF has.
func drawRLEs(text []byte, height, width int) (mask.Mask, error) {
	var parts []jsontext.Value
	if err := json.Unmarshal(text, &parts); err != nil {
		return mask.Mask{}, err
	}
	masks := make([]mask.Mask, len(parts))
	for i, part := range parts {
		var err error
		if masks[i], err = drawRLE(part, height, width); err != nil {
			return mask.Mask{}, err
		}
	}
	return mask.Union(masks[0], masks[1:]...), nil
}

func drawPolygons(text []byte, height, width int) (mask.Mask, error) {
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
