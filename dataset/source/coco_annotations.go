package source

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// readAnnotations reads the array that is most of a COCO file. It returns the decoder to go on with, whose offsets are not the file's.
func (f *cocoFile) readAnnotations(dec *jsontext.Decoder, text io.Reader) (*jsontext.Decoder, io.Reader, error) {
	if _, err := dec.ReadToken(); err != nil {
		return nil, nil, err
	}
	chunks, rest := readInParallel(io.MultiReader(bytes.NewReader(dec.UnreadBuffer()), text), parseAnnotations)
	rest = io.MultiReader(strings.NewReader(`{"annotations": [`), rest)
	dec = jsontext.NewDecoder(rest)
	for range 2 {
		if _, err := dec.ReadToken(); err != nil {
			return nil, nil, err
		}
	}
	last, err := readChunks[cocoAnnotation](dec)
	f.annotations = slices.Concat(chunks, last)
	return dec, rest, err
}

// parseAnnotations reads annotations, each with a comma after it, for as long as it can.
func parseAnnotations(text []byte) (records []cocoAnnotation, taken int) {
	expected := bytes.Count(text, []byte("{"))
	records = make([]cocoAnnotation, 0, expected)
	s, general := annotationScanner{boxes: make([]float64, 0, 4*expected)}, new(jsontext.Decoder)
	s.text = text
	s.kept.Grow(len(text) / 3)
	for taken < len(text) {
		s.at, s.failed = taken, false
		record := s.annotation()
		if s.failed {
			general.Reset(bytes.NewBuffer(text[taken:]))
			slow := new(cocoAnnotation)
			if readRecord(general, slow) != nil {
				break
			}
			record, s.at = *slow, taken+int(general.InputOffset())
		}
		if !s.take(',') {
			break
		}
		records, taken = append(records, record), s.at
	}
	return records, taken
}

// An annotationScanner reads annotations as COCO itself writes them. Their strings and boxes share its memory.
type annotationScanner struct {
	scanner
	kept   strings.Builder
	boxes  []float64
	packed []byte
}

func (s *annotationScanner) keep(text []byte) string {
	s.kept.Write(text)
	return s.kept.String()[s.kept.Len()-len(text):]
}

func (s *annotationScanner) annotation() (a cocoAnnotation) {
	s.expect('{')
	for goOn, seen := true, 0; goOn; goOn = s.more('}') {
		var field int
		switch string(s.key()) {
		case "id":
			field, a.ID = 1, id(s.keep(s.integer()))
		case "image_id":
			field, a.ImageID = 2, id(s.keep(s.integer()))
		case "category_id":
			field, a.CategoryID = 3, id(s.keep(s.integer()))
		case "iscrowd":
			field = 4
			s.expect('0')
		case "area":
			field = 5
			s.number()
		case "bbox":
			start := len(s.boxes)
			for s.expect('['); goOn; goOn = s.more(']') {
				s.boxes = append(s.boxes, s.float())
			}
			field, a.Box = 6, s.boxes[start:len(s.boxes):len(s.boxes)]
		case "segmentation":
			if field, s.packed = 7, s.polygons(s.packed[:0]); !s.failed && bytes.Count(s.packed, []byte{endOfPolygon}) < len(s.packed) {
				a.Segmentation = segmentation(s.keep(s.packed))
			}
		}
		s.failed, seen = s.failed || field == 0 || seen&(1<<field) != 0, seen|1<<field
	}
	return a
}
