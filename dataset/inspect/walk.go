// Package inspect looks into a dataset on disk: [Check] finds its faults, [Summarize] measures it,
// and [View] draws a sample of it. Each streams the rows once, and examines images on all cores.
package inspect

import (
	"context"
	"fmt"
	"io"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// splits has train first, so that a val row can be compared with all of it.
var splits = []dataset.Split{dataset.Train, dataset.Val}

// Rows wait for their images in batches, up to these limits.
const (
	batchRows  = 1024
	batchBytes = 64 << 20 // of embedded images
)

// A walk visits every entry in order, with the facts about each of its images.
type walk[Facts any] struct {
	examine func(dataset.Image) Facts // called once for each distinct image, on any core
	visit   func(dataset.Entry, []*Facts) error

	known    map[dataset.ImageKey]*Facts
	waiting  []waitingRow[Facts]
	embedded int // bytes in the waiting rows
	unseen   []func()
}

type waitingRow[Facts any] struct {
	entry dataset.Entry
	facts []*Facts
}

func (w *walk[Facts]) run(ctx context.Context, d *dataset.Dataset, log io.Writer, title string) error {
	bar := progress.New(log, title, int64(d.Manifest.Rows()))
	defer bar.Close()
	w.known = map[dataset.ImageKey]*Facts{}
	for entry := range d.Scan(splits...) {
		if w.add(entry); len(w.waiting) < batchRows && w.embedded < batchBytes {
			continue
		}
		if err := w.flush(ctx, bar); err != nil {
			return err
		}
	}
	return w.flush(ctx, bar)
}

func (w *walk[Facts]) add(entry dataset.Entry) {
	row := waitingRow[Facts]{entry: entry}
	for _, image := range entry.Images {
		key := image.Key()
		if w.known[key] == nil {
			facts := new(Facts)
			w.known[key], w.unseen = facts, append(w.unseen, func() { *facts = w.examine(image) })
		}
		row.facts, w.embedded = append(row.facts, w.known[key]), w.embedded+len(image.Bytes)
	}
	w.waiting = append(w.waiting, row)
}

func (w *walk[Facts]) flush(ctx context.Context, bar *progress.Bar) error {
	if err := progress.ForEach(ctx, nil, "", w.unseen, func(_ int, examine func()) { examine() }); err != nil {
		return err
	}
	for _, row := range w.waiting {
		if err := w.visit(row.entry, row.facts); err != nil {
			return err
		}
	}
	bar.Add(int64(len(w.waiting)))
	w.waiting, w.unseen, w.embedded = nil, nil, 0
	return nil
}

// requireReadable stops the commands that have no use for a part of a dataset.
func requireReadable(entry dataset.Entry) error {
	if err := entry.Failure(); err != nil {
		return fmt.Errorf("%s\n'fovea dataset check' lists every such fault", printable(oneLine(err)))
	}
	return nil
}
