package torchfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	pickleRecord    = "data.pkl"
	byteOrderRecord = "byteorder" // older files lack it
	storageFolder   = "data/"
)

// legacyMagic is the pickled number at the start of a file from before PyTorch 1.6.
const legacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

// archive is a file's zip entries, by their paths inside its one top folder.
type archive struct {
	file    []byte
	entries map[string]*zip.File
}

func openArchive(file []byte) (archive, error) {
	switch start := string(file[:min(len(file), 32)]); {
	case strings.HasPrefix(start, "version "):
		return archive{}, errors.New("this is a Git LFS pointer, not the weights: run `git lfs pull`")
	case strings.Contains(start, legacyMagic):
		return archive{}, errors.New("this is the format from before PyTorch 1.6, which is not read: " +
			"load the file in a newer PyTorch and save it again")
	case !strings.HasPrefix(start, "PK"):
		return archive{}, errors.New("not a file from torch.save: it is no zip archive")
	}
	directory, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return archive{}, fmt.Errorf("the file is truncated or damaged: %w", err)
	}
	a := archive{file: file, entries: map[string]*zip.File{}}
	for _, entry := range directory.File {
		_, name, _ := strings.Cut(entry.Name, "/")
		if name != "" && a.entries[name] != nil {
			return archive{}, fmt.Errorf("the archive has %q twice", name)
		}
		a.entries[name] = entry
	}
	return a, a.checkByteOrder()
}

func (a archive) checkByteOrder() error {
	if a.entries[byteOrderRecord] == nil {
		return nil
	}
	order, err := a.read(byteOrderRecord)
	if err == nil && string(order) != "little" {
		return errors.New("the file is not little-endian")
	}
	return err
}

// read returns an entry's content as a view of the file.
func (a archive) read(name string) ([]byte, error) {
	entry := a.entries[name]
	switch {
	case entry == nil:
		return nil, fmt.Errorf("the archive lacks %q", name)
	case entry.Method != zip.Store:
		return nil, fmt.Errorf("%q is compressed, which torch.save never does: load the file in PyTorch and save it again", name)
	}
	start, err := entry.DataOffset()
	if err != nil {
		return nil, fmt.Errorf("%q is damaged: %w", name, err)
	}
	if start < 0 || start > int64(len(a.file)) || entry.UncompressedSize64 > uint64(len(a.file[start:])) {
		return nil, fmt.Errorf("%q runs past the end of the file", name)
	}
	return slices.Clip(a.file[start:][:entry.UncompressedSize64]), nil
}
