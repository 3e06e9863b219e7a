package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"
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
		for entry := range d.Scan(split) {
			if err := entry.Failure(); err != nil {
				yield(Example{}, err)
				return
			}
			if !yield(entry.Example, nil) {
				return
			}
		}
	}
}

// An Entry is a row and its place, or a row or a file that cannot be read.
type Entry struct {
	Example // only the ID, if the row cannot be read
	Split   Split
	File    string
	Row     int // from 1 in each file, and 0 if Err is about the file
	Err     error
}

// Failure returns Err with the entry's place, or nil.
func (e Entry) Failure() error {
	switch {
	case e.Err == nil:
		return nil
	case e.Row == 0:
		return fmt.Errorf("%s: %w", e.File, e.Err)
	}
	return fmt.Errorf("%s: row %d: %w", e.File, e.Row, e.Err)
}

// Scan streams the splits as [Dataset.Rows] does, but goes on past what it cannot read.
// A damaged file gives its rows up to the damage, and then one entry for the rest.
func (d *Dataset) Scan(splits ...Split) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, split := range splits {
			paths, err := d.files(split)
			if err != nil && !yield(Entry{Split: split, File: filepath.Join(d.Dir, string(split)), Err: err}) {
				return
			}
			for _, path := range paths {
				more := true
				visit := func(entry Entry) bool {
					entry.Split, entry.File = split, path
					d.relocate(entry.Images)
					more = yield(entry)
					return more
				}
				if err := readParquet(path, d.Manifest.FormatVersion, visit); err != nil {
					visit(Entry{Err: err})
				}
				if !more {
					return
				}
			}
		}
	}
}

func (d *Dataset) files(split Split) ([]string, error) {
	dir := filepath.Join(d.Dir, string(split))
	paths, err := fs.Glob(os.DirFS(dir), "[^.]*.parquet")
	if rows := d.Manifest.Counts[split].Rows; rows > 0 && len(paths) == 0 {
		return nil, fmt.Errorf("it has no Parquet files, but the manifest counts %d rows there", rows)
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
func readParquet(path string, version int, visit func(Entry) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var t table
	if err := catchDamage(func() error { return t.open(file, version) }); err != nil {
		return err
	}
	defer t.reader.Close()

	for t.done < t.rows {
		entries, err := t.next()
		for _, entry := range entries {
			if !visit(entry) {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("after row %d of %d: %w", t.done, t.rows, err)
		}
	}
	return nil
}

// A table is a Parquet file that is being read.
type table struct {
	reader     parquet.Rows
	columns    layout
	batch      [64]parquet.Row
	done, rows int
}

func (t *table) open(file *os.File, version int) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	opened, err := parquet.OpenFile(file, info.Size())
	if err != nil {
		return fmt.Errorf("it is damaged, cut short or not Parquet: %w", err)
	}
	if t.columns, err = layoutOf(opened, version); err != nil {
		return err
	}
	reader := parquet.NewReader(opened)
	t.reader, t.rows = reader, int(reader.NumRows())
	return nil
}

// next reads some of the rows that are left, and decodes them on all cores.
func (t *table) next() ([]Entry, error) {
	var count int
	readErr := catchDamage(func() (err error) {
		count, err = t.reader.ReadRows(t.batch[:])
		return err
	})
	if errors.Is(readErr, io.EOF) && t.done+count >= t.rows {
		readErr = nil
	}

	entries := make([]Entry, count)
	var decoders errgroup.Group
	cores := runtime.GOMAXPROCS(0)
	for first := range min(cores, count) {
		decoders.Go(func() error {
			return catchDamage(func() error {
				for i := first; i < count; i += cores {
					entries[i] = t.entry(i)
				}
				return nil
			})
		})
	}
	if err := decoders.Wait(); err != nil {
		return nil, cmp.Or(readErr, err)
	}
	t.done += count
	return entries, readErr
}

// entry decodes a row of the batch.
func (t *table) entry(i int) Entry {
	example, err := t.columns.decode(t.batch[i])
	if err != nil {
		for _, value := range t.batch[i] {
			if id := t.columns[0]; value.Column() == id.index && !value.IsNull() {
				example.ID = string(value.ByteArray())
			}
		}
	}
	return Entry{Example: example, Row: t.done + i + 1, Err: err}
}

// catchDamage returns an error where parquet-go panics, as it does on some damaged files.
func catchDamage(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	return read()
}
