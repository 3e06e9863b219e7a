// Package torchfile reads the state dicts that torch.save writes: a zip archive with one pickle,
// which describes the tensors, and one entry for each storage that they are views of.
//
// The pickle is read as data. Nothing that it names is called, and a name that a state dict has no
// use for is refused. The structure is checked in full; the values of the tensors are not.
package torchfile

import (
	"fmt"
	"maps"
	"slices"
)

// Tied weights make the tensors add up to more than their file, but never to this many times more.
const maxSharing = 16

// Tensor is one entry of a state dict.
type Tensor struct {
	// DType is the element type as safetensors spells it: "F32", "BF16", "I64" and so on.
	DType string
	Shape []int
	// Data holds the elements in row-major order, little-endian. It is a view of the file, which
	// tensors may share, or a copy if the tensor is not contiguous.
	Data []byte
}

// Parse returns the tensors in a whole file. The caller adds the file's name to an error.
func Parse(file []byte) (map[string]Tensor, error) {
	records, err := openArchive(file)
	if err != nil {
		return nil, err
	}
	state, err := readStateDict(records)
	if err != nil {
		return nil, err
	}
	tensors := make(map[string]Tensor, len(state))
	total, copied := 0, 0
	for _, name := range slices.Sorted(maps.Keys(state)) {
		v, err := viewOf(state[name], records)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		length := v.length()
		if length > maxSharing*len(file)-total || !v.isContiguous() && length > len(file)-copied {
			return nil, fmt.Errorf("tensor %q: with its %d bytes, the tensors take far more than the file holds", name, length)
		}
		total += length
		if !v.isContiguous() {
			copied += length
		}
		tensors[name] = Tensor{DType: v.dtype.name, Shape: v.shape, Data: v.rowMajor()}
	}
	return tensors, nil
}

func readStateDict(records archive) (dict, error) {
	pickle, err := records.read(pickleRecord)
	if err != nil {
		return nil, err
	}
	value, err := unpickle(pickle, isKnown)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pickleRecord, err)
	}
	state, ok := value.(dict)
	if !ok {
		return nil, fmt.Errorf("%s holds no state dict, which maps names to tensors", pickleRecord)
	}
	return state, nil
}
