package dataset

import (
	"context"
	"iter"
	"os"
	"path/filepath"

	"github.com/parquet-go/parquet-go"
)

// rowGroupBytes bounds the text, masks and images in a row group, which readers load whole.
const rowGroupBytes = 32 << 20

// imageFeature tells Hugging Face datasets to decode the images column. Old and new releases
// both read a one-element array as a list of that feature.
const imageFeature = `{"info": {"features": {"images": [{"_type": "Image"}]}}}`

var imageBytesColumn = []string{"images", "list", "element", "bytes"}

// splitWriter writes one split's Parquet file, and counts what goes into it.
type splitWriter struct {
	table    *parquet.GenericWriter[row]
	embed    bool
	buffered int // bytes in the open row group
	counts   Counts
	images   map[string]bool
}

// writeSplit writes examples into dir. An empty split gets no file, because Hugging Face datasets
// refuses one without rows.
func writeSplit(ctx context.Context, dir string, examples iter.Seq[Example], embed bool) (Counts, error) {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return Counts{}, err
	}
	file, err := os.Create(filepath.Join(dir, "part-00000.parquet"))
	if err != nil {
		return Counts{}, err
	}
	defer file.Close()

	w := splitWriter{
		table: parquet.NewGenericWriter[row](file,
			parquet.Compression(&parquet.Snappy),
			parquet.KeyValueMetadata("huggingface", imageFeature),
			// Statistics would copy whole images into page headers, which Arrow then refuses.
			parquet.SkipPageBounds(imageBytesColumn...),
			parquet.SkipPageStatistics(imageBytesColumn...)),
		embed:  embed,
		counts: Counts{Kinds: map[Kind]int{}},
		images: map[string]bool{},
	}
	for example := range examples {
		if err := ctx.Err(); err != nil {
			return Counts{}, err
		}
		if err := w.write(example); err != nil {
			return Counts{}, err
		}
	}
	if w.counts.Rows == 0 {
		return Counts{}, os.Remove(file.Name())
	}
	if err := w.table.Close(); err != nil {
		return Counts{}, err
	}
	return w.counts, file.Close()
}

func (w *splitWriter) write(example Example) error {
	stored := toRow(example)
	for i, image := range example.Images {
		w.images[image.Path] = true
		if w.embed {
			data, err := image.Read()
			if err != nil {
				return err
			}
			stored.Images[i].Bytes = data
			w.buffered += len(data)
		}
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
