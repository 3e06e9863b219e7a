package dataset

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"
)

// rowGroupBytes bounds the text, masks and images in a row group, which readers load whole.
const rowGroupBytes = 32 << 20

// imageFeature tells Hugging Face datasets to decode the images column. Old and new releases
// both read a one-element array as a list of that feature.
const imageFeature = `{"info": {"features": {"images": [{"_type": "Image"}]}}}`

var imageBytesColumn = []string{"images", "list", "element", "bytes"}

// A producer hands each row of a dataset to emit, and stops at emit's first error.
type producer func(emit func(Split, Example) error) error

// writeRows writes the splits into dir while their rows are being made, and records what they hold.
func (m *Manifest) writeRows(ctx context.Context, dir string, produce producer) error {
	type placed struct {
		split   Split
		example Example
	}
	writers := map[Split]*splitWriter{}
	for _, split := range splits {
		w, err := newSplitWriter(filepath.Join(dir, string(split)), m.EmbedImages)
		if err != nil {
			return err
		}
		defer w.file.Close()
		writers[split] = w
	}
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan placed, 256)
	group.Go(func() error {
		defer close(queue)
		return produce(func(split Split, example Example) error {
			select {
			case queue <- placed{split, example}:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	})
	group.Go(func() error {
		for row := range queue {
			m.cover(row.example.Images)
			if err := writers[row.split].write(row.example); err != nil {
				return err
			}
		}
		return nil
	})
	err := group.Wait()
	for _, split := range splits {
		if m.Counts[split] = writers[split].counts; err == nil {
			err = writers[split].finish()
		}
	}
	return err
}

// cover widens the image root until it holds the images' files.
func (m *Manifest) cover(images []Image) {
	for _, image := range images {
		if m.Builder == ownRows || !filepath.IsAbs(image.Path) {
			continue
		}
		m.ImageRoot = cmp.Or(m.ImageRoot, filepath.Dir(image.Path))
		for m.ImageRoot != "/" && !strings.HasPrefix(image.Path, m.ImageRoot+"/") {
			m.ImageRoot = filepath.Dir(m.ImageRoot)
		}
	}
}

// splitWriter writes one split's Parquet file, and counts what goes into it.
type splitWriter struct {
	file     *os.File
	table    *parquet.GenericWriter[row]
	embed    bool
	buffered int // bytes in the open row group
	counts   Counts
	images   map[ImageKey]bool
}

func newSplitWriter(dir string, embed bool) (*splitWriter, error) {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, "part-00000.parquet"))
	if err != nil {
		return nil, err
	}
	table := parquet.NewGenericWriter[row](file,
		parquet.Compression(&parquet.Snappy),
		parquet.KeyValueMetadata("huggingface", imageFeature),
		// Statistics would copy whole images into page headers, which Arrow then refuses.
		parquet.SkipPageBounds(imageBytesColumn...),
		parquet.SkipPageStatistics(imageBytesColumn...))
	return &splitWriter{file: file, table: table, embed: embed, images: map[ImageKey]bool{}}, nil
}

// finish closes the file. An empty split gets none, because Hugging Face datasets refuses one without rows.
func (w *splitWriter) finish() error {
	if w.counts.Rows == 0 {
		return os.Remove(w.file.Name())
	}
	if err := w.table.Close(); err != nil {
		return err
	}
	return w.file.Close()
}

func (w *splitWriter) write(example Example) error {
	stored := toRow(example)
	for i, image := range example.Images {
		w.images[image.Key()] = true
		if w.embed {
			data, err := image.Read()
			if err != nil {
				return err
			}
			stored.Images[i].Bytes = data
		}
		w.buffered += len(stored.Images[i].Bytes)
	}
	for _, message := range example.Messages {
		for _, part := range message.Content {
			w.buffered += len(part.Text) + maskBytes(part.Mask)
		}
	}
	for _, object := range example.Objects {
		w.buffered += maskBytes(object.Mask) + maskBytes(object.Ignore)
	}
	w.counts.Rows++
	w.counts.Images = len(w.images)
	if example.Kind != "" {
		if w.counts.Kinds == nil {
			w.counts.Kinds = map[Kind]int{}
		}
		w.counts.Kinds[example.Kind]++
	}

	if _, err := w.table.Write([]row{stored}); err != nil {
		return err
	}
	if w.buffered < rowGroupBytes {
		return nil
	}
	w.buffered = 0
	return w.table.Flush()
}

func maskBytes(mask *Mask) int {
	if mask == nil {
		return 0
	}
	return len(mask.Counts)
}
