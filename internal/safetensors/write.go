package safetensors

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
)

// Write encodes tensors as one file. Equal arguments give equal bytes, and every tensor starts at
// a multiple of its element size. Nothing is written if an entry is malformed.
func Write(w io.Writer, entries map[string]Entry, metadata map[string]string) error {
	// The format allows no gaps, so alignment comes from putting the wider types first.
	names := slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		return cmp.Or(cmp.Compare(elementBytes[entries[b].DType], elementBytes[entries[a].DType]), cmp.Compare(a, b))
	})
	header, err := encodeHeader(names, entries, metadata)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, name := range names {
		if _, err := w.Write(entries[name].Data); err != nil {
			return fmt.Errorf("writing tensor %q: %w", name, err)
		}
	}
	return nil
}

// WriteFile is [Write] to a new file.
func WriteFile(path string, entries map[string]Entry, metadata map[string]string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(Write(file, entries, metadata), file.Close())
}

// encodeHeader returns all that precedes the tensors, which will be written in the order of names.
func encodeHeader(names []string, entries map[string]Entry, metadata map[string]string) ([]byte, error) {
	fields := make(map[string]any, len(names)+1)
	if len(metadata) > 0 {
		fields[metadataKey] = metadata
	}
	offset := 0
	for _, name := range names {
		if name == metadataKey {
			return nil, fmt.Errorf("a tensor cannot be named %q", name)
		}
		e := entries[name]
		if err := checkLength(e.DType, e.Shape, len(e.Data)); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		fields[name] = record{DType: e.DType, Shape: e.Shape, Offsets: [2]int{offset, offset + len(e.Data)}}
		offset += len(e.Data)
	}

	header, err := json.Marshal(fields, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	const widestElement = 8
	for len(header)%widestElement != 0 {
		header = append(header, ' ')
	}
	if len(header) > maxHeaderBytes {
		return nil, fmt.Errorf("the header takes %d bytes, and the limit is %d", len(header), maxHeaderBytes)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), nil
}
