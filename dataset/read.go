package dataset

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/parquet-go/parquet-go"
)

// Dataset is a dataset on disk.
type Dataset struct {
	Dir      string
	Manifest Manifest

	movedImages string
}

// Open reads the manifest of the dataset in dir.
func Open(dir string) (*Dataset, error) {
	manifest, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	return &Dataset{Dir: dir, Manifest: manifest}, nil
}

// MoveImages makes [Dataset.Rows] look for images in dir, in place of the manifest's image root.
// Nothing on disk changes.
func (d *Dataset) MoveImages(dir string) { d.movedImages = dir }

// Rows streams a split's rows in their stored order. An error ends the stream.
func (d *Dataset) Rows(split Split) iter.Seq2[Example, error] {
	return func(yield func(Example, error) bool) {
		paths, err := d.files(split)
		if err != nil {
			yield(Example{}, err)
			return
		}
		more := true
		for _, path := range paths {
			err := readParquet(path, d.Manifest.FormatVersion, func(example Example) bool {
				d.relocate(example.Images)
				more = yield(example, nil)
				return more
			})
			if err != nil {
				yield(Example{}, fmt.Errorf("%s: %w", path, err))
			}
			if err != nil || !more {
				return
			}
		}
	}
}

func (d *Dataset) files(split Split) ([]string, error) {
	dir := filepath.Join(d.Dir, string(split))
	paths, err := fs.Glob(os.DirFS(dir), "[^.]*.parquet")
	if rows := d.Manifest.Counts[split].Rows; rows > 0 && len(paths) == 0 {
		return nil, fmt.Errorf("%s has no Parquet files, but the manifest counts %d rows there", dir, rows)
	}
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths, err
}

func (d *Dataset) relocate(images []Image) {
	if d.movedImages == "" {
		return
	}
	for i, image := range images {
		if name, err := filepath.Rel(d.Manifest.ImageRoot, image.Path); err == nil && filepath.IsLocal(name) {
			images[i].Path = filepath.Join(d.movedImages, name)
		}
	}
}

// readParquet calls visit with each row of a file, until it returns false.
func readParquet(path string, version int, visit func(Example) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	table, err := parquet.OpenFile(file, info.Size())
	if err != nil {
		return err
	}
	columns, err := layoutOf(table, version)
	if err != nil {
		return err
	}

	reader := parquet.NewReader(table)
	defer reader.Close()
	batch := make([]parquet.Row, 64)
	for number := 1; ; {
		count, readErr := reader.ReadRows(batch)
		for _, stored := range batch[:count] {
			example, err := columns.decode(stored)
			if err != nil {
				return fmt.Errorf("row %d: %w", number, err)
			}
			if !visit(example) {
				return nil
			}
			number++
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}
