package safetensors

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A file is a little-endian length, a JSON header of that length, and then the tensors' bytes.
const (
	lengthBytes    = 8
	maxHeaderBytes = 100_000_000
	metadataKey    = "__metadata__"
)

// elementBytes gives the width of each data type.
var elementBytes = map[string]int{
	"BOOL": 1, "U8": 1, "I8": 1, "F8_E4M3": 1, "F8_E5M2": 1,
	"U16": 2, "I16": 2, "F16": 2, "BF16": 2,
	"U32": 4, "I32": 4, "F32": 4,
	"U64": 8, "I64": 8, "F64": 8,
}

// record is a tensor's part of the header.
type record struct {
	DType   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"` // start and end, counted from the end of the header
}

// parse checks a whole file. The entries it returns are views of it.
func parse(file []byte) (entries map[string]Entry, metadata map[string]string, err error) {
	header, body, err := splitHeader(file)
	if err != nil {
		return nil, nil, err
	}
	records, metadata, err := parseHeader(header)
	if err != nil {
		return nil, nil, err
	}
	if err := checkRanges(records, len(body)); err != nil {
		return nil, nil, err
	}
	entries = make(map[string]Entry, len(records))
	for name, r := range records {
		entries[name] = Entry{DType: r.DType, Shape: r.Shape, Data: slices.Clip(body[r.Offsets[0]:r.Offsets[1]])}
	}
	return entries, metadata, nil
}

func splitHeader(file []byte) (header, body []byte, err error) {
	if len(file) < lengthBytes {
		return nil, nil, errors.New("the file is truncated: it has no header")
	}
	length, rest := binary.LittleEndian.Uint64(file), file[lengthBytes:]
	switch {
	case string(file[:lengthBytes]) == "version ":
		return nil, nil, errors.New("this is a Git LFS pointer, not the weights: run `git lfs pull`")
	case length > maxHeaderBytes:
		return nil, nil, fmt.Errorf("not a safetensors file: its header claims %d bytes, and the limit is %d",
			length, maxHeaderBytes)
	case length > uint64(len(rest)):
		return nil, nil, errors.New("the file is truncated inside its header")
	}
	return rest[:length], rest[length:], nil
}

func parseHeader(header []byte) (records map[string]record, metadata map[string]string, err error) {
	// Unlike encoding/json, this decoder refuses duplicate keys.
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(header, &fields); err != nil {
		return nil, nil, fmt.Errorf("header: %w", err)
	}
	records = make(map[string]record, len(fields))
	for name, field := range fields {
		if name == metadataKey {
			if err := json.Unmarshal(field, &metadata); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", metadataKey, err)
			}
			continue
		}
		var r record
		if err := json.Unmarshal(field, &r); err != nil {
			return nil, nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		records[name] = r
	}
	return records, metadata, nil
}

// checkRanges requires tensors of the right lengths that cover the body with no gap or overlap.
func checkRanges(records map[string]record, bodyLength int) error {
	inFileOrder := slices.SortedFunc(maps.Keys(records), func(a, b string) int {
		first, second := records[a].Offsets, records[b].Offsets
		return cmp.Or(slices.Compare(first[:], second[:]), cmp.Compare(a, b))
	})
	covered, previous := 0, ""
	for _, name := range inFileOrder {
		r := records[name]
		start, end := r.Offsets[0], r.Offsets[1]
		switch {
		case start < 0 || end < start:
			return fmt.Errorf("tensor %q has the impossible byte range %v", name, r.Offsets)
		case start < covered:
			return fmt.Errorf("tensor %q overlaps tensor %q", name, previous)
		case start > covered:
			return fmt.Errorf("%d bytes before tensor %q belong to no tensor", start-covered, name)
		case end > bodyLength:
			return fmt.Errorf("the file is truncated: tensor %q lacks %d bytes", name, end-bodyLength)
		}
		if err := checkLength(r.DType, r.Shape, end-start); err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
		covered, previous = end, name
	}
	if covered < bodyLength {
		return fmt.Errorf("the last %d bytes belong to no tensor", bodyLength-covered)
	}
	return nil
}

// checkLength requires that a tensor of this type and shape takes length bytes.
func checkLength(dtype string, shape []int, length int) error {
	need, ok := elementBytes[dtype]
	if !ok {
		return fmt.Errorf("the data type %q is not supported", dtype)
	}
	for _, size := range shape {
		if size < 0 {
			return fmt.Errorf("shape %v has a negative size", shape)
		}
		if size > 0 && need > math.MaxInt/size {
			return fmt.Errorf("shape %v overflows", shape)
		}
		need *= size
	}
	if need != length {
		return fmt.Errorf("%s %v takes %d bytes, but it has %d", dtype, shape, need, length)
	}
	return nil
}
