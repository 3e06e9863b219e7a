// Package export writes a dataset as the JSON that other projects train on.
//
// A row that a format cannot hold is left out, and one that it holds only in part is changed.
// The [Summary] counts both.
package export

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// Options say what to export, and where to.
type Options struct {
	Out    string        // the JSON file, which is replaced only on success
	Split  dataset.Split // train, if empty
	Images string        // where the images are now, if they have moved
	Log    io.Writer     // receives progress; nil is silent
}

// Summary says what an export holds.
type Summary struct {
	Rows int
	// ImageFolder is what the loader must be given. It joins each image's name to it.
	ImageFolder string
	// NewImages counts the crops, embedded images and turned images that became files in NewFolder.
	NewImages int
	NewFolder string
	// Skipped counts the rows that were left out, and Changed those that lost something.
	Skipped, Changed map[Reason]int
}

// Reason is what a format cannot hold of a row.
type Reason string

// The reasons to leave a row out.
const (
	Masks         Reason = "with a mask to predict"
	SeveralImages Reason = "with several images"
	SystemTurn    Reason = "with a system turn"
	OddTurns      Reason = "with turns out of order"
	MarkerInText  Reason = "with a marker in their text"
	ManyCloseUps  Reason = "with more than three close-ups"
)

// The ways in which a row is changed.
const (
	CloseUpsDropped Reason = "without their close-ups"
	CloseUpsBright  Reason = "without the dimming of a close-up"
	ImageMoved      Reason = "with the image moved to the start of its turn"
)

// ErrNoRows is the error of an export that would be empty. Its summary says why.
var ErrNoRows = errors.New("no row can be exported")

// LLaVA writes a split for LLaVA's trainer. Close-ups are dropped, and their locations stay.
func LLaVA(ctx context.Context, d *dataset.Dataset, options Options) (Summary, error) {
	return write(ctx, d, options, toLLaVA)
}

// SEAL writes a split for the trainer of V*'s SEAL, which cuts each close-up from the image itself.
func SEAL(ctx context.Context, d *dataset.Dataset, options Options) (Summary, error) {
	return write(ctx, d, options, toSEAL)
}

// A converter takes the close-ups out of a row, or returns why it cannot.
type converter func(r *row) Reason

func write(ctx context.Context, d *dataset.Dataset, options Options, convert converter) (Summary, error) {
	split := cmp.Or(options.Split, dataset.Train)
	if split != dataset.Train && split != dataset.Val {
		return Summary{}, fmt.Errorf("unknown split %q; use train or val", split)
	}
	if d.Manifest.Counts[split].Rows == 0 {
		return Summary{}, fmt.Errorf("the %s split of %s is empty", split, d.Dir)
	}
	images, err := newImageStore(ctx, d.Manifest, options)
	if err != nil {
		return Summary{}, err
	}
	defer images.wait() //nolint:errcheck // an earlier error comes first
	if options.Images != "" {
		moved := *d
		moved.MoveImages(images.root)
		d = &moved
	}
	file, err := create(options.Out)
	if err != nil {
		return Summary{}, err
	}
	defer file.Cleanup() //nolint:errcheck // likewise
	bar := progress.New(options.Log, "Exporting", int64(d.Manifest.Counts[split].Rows))
	defer bar.Close()

	summary := Summary{ImageFolder: images.root, NewFolder: images.folder, Skipped: map[Reason]int{}, Changed: map[Reason]int{}}
	out, separator := bufio.NewWriter(file), "[\n"
	for example, err := range d.Rows(split) {
		if err := cmp.Or(err, context.Cause(images.ctx)); err != nil {
			return Summary{}, err
		}
		bar.Add(1)
		r := &row{Example: example}
		if reason := cmp.Or(convert(r), r.obstacle()); reason != "" {
			summary.Skipped[reason]++
			continue
		}
		if err := r.fill(images); err != nil {
			return Summary{}, fmt.Errorf("row %s: %w", r.ID, err)
		}
		fmt.Fprint(out, separator) // Flush reports an error
		if err := json.MarshalWrite(out, r.record); err != nil {
			return Summary{}, fmt.Errorf("row %s: %w", r.ID, err)
		}
		separator = ",\n"
		summary.Rows++
		for _, reason := range r.changes {
			summary.Changed[reason]++
		}
	}
	if summary.Rows == 0 {
		return summary, ErrNoRows
	}
	summary.NewImages = len(images.written)
	fmt.Fprint(out, "\n]\n")
	if err := cmp.Or(images.wait(), out.Flush()); err != nil {
		return Summary{}, err
	}
	return summary, file.CloseAtomicallyReplace()
}

func create(path string) (*renameio.PendingFile, error) {
	if info, err := os.Stat(path); path == "" || os.IsPathSeparator(path[len(path)-1]) || (err == nil && !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("the output must be a file, such as train.json, not %q", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666))
}
