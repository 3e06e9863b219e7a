// Package safetensors reads and writes the safetensors format, in single files or in shards.
// It reads PyTorch's .bin files in the same way.
//
// Files are mapped into memory, so opening one reads only its header. The header is checked in
// full; the values of the tensors are not.
package safetensors

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fovea-vlm/fovea/internal/torchfile"
)

// Entry is one tensor.
type Entry struct {
	// DType is the format's name for the element type: "F32", "BF16", "F16", "I64" and so on.
	DType string
	Shape []int
	// Data holds the elements in row-major order, little-endian. Files from other writers do not
	// always align it to the element size.
	Data []byte
}

// Set is the tensors of one file, or of all the shards of a model. Every method but Close is safe
// for concurrent use.
type Set struct {
	entries  map[string]Entry
	metadata map[string]string
	mappings [][]byte
}

// Open maps one file. A name that ends in .bin means a state dict from torch.save.
func Open(path string) (*Set, error) {
	mapping, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	set := &Set{mappings: [][]byte{mapping}}
	if filepath.Ext(path) == ".bin" {
		set.entries, err = parseTorch(mapping)
	} else {
		set.entries, set.metadata, err = parse(mapping)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), set.Close())
	}
	return set, nil
}

func parseTorch(file []byte) (map[string]Entry, error) {
	tensors, err := torchfile.Parse(file)
	entries := make(map[string]Entry, len(tensors))
	for name, tensor := range tensors {
		entries[name] = Entry(tensor)
	}
	return entries, err
}

func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not a file of weights", path)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s: the file is empty", path)
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, &os.PathError{Op: "mmap", Path: path, Err: err}
	}
	return mapping, nil
}

// Names returns the tensors' names, sorted.
func (s *Set) Names() []string {
	return slices.Sorted(maps.Keys(s.entries))
}

// Get returns a tensor. Its Data is a read-only view of the file, valid until [Set.Close].
func (s *Set) Get(name string) (Entry, bool) {
	entry, ok := s.entries[name]
	entry.Shape = slices.Clone(entry.Shape)
	return entry, ok
}

// Metadata returns the header's free-form strings, from all the shards.
func (s *Set) Metadata() map[string]string {
	return maps.Clone(s.metadata)
}

// Release takes an entry's pages out of the process's resident memory, so that weights that have
// been copied do not count twice. The entry stays readable. One from elsewhere is left alone.
func (s *Set) Release(e Entry) {
	for _, mapping := range s.mappings {
		// An address below the mapping wraps around to a huge offset.
		offset := address(e.Data) - address(mapping)
		if offset < uintptr(len(mapping)) {
			start, end := int(offset), int(offset)+len(e.Data)
			_ = unix.Madvise(mapping[start-start%os.Getpagesize():end], unix.MADV_DONTNEED) // only a hint
		}
	}
}

func address(data []byte) uintptr {
	return uintptr(unsafe.Pointer(unsafe.SliceData(data)))
}

// Close unmaps the files and empties the set.
func (s *Set) Close() error {
	var err error
	for _, mapping := range s.mappings {
		err = errors.Join(err, unix.Munmap(mapping))
	}
	*s = Set{}
	return err
}
