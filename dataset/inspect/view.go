package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/report"
)

// ViewOptions choose the rows that [View] shows. A kind, source or split that is empty stands for all.
type ViewOptions struct {
	Rows   int // of each kind, at most
	Kind   dataset.Kind
	Source string
	Split  dataset.Split
	Seed   uint64
	Log    io.Writer // receives progress; nil is silent
}

// View writes a random sample of each kind of row as one HTML page, and returns the number of rows on it.
// The same dataset and options give the same bytes.
func View(ctx context.Context, w io.Writer, d *dataset.Dataset, options ViewOptions) (int, error) {
	sections, err := options.sample(ctx, d)
	if err != nil {
		return 0, err
	}
	gallery := report.Gallery{Name: d.Dir, Sections: sections}
	return gallery.Shown(), gallery.Write(ctx, w, options.Log)
}

func (o ViewOptions) sample(ctx context.Context, d *dataset.Dataset) ([]report.Section, error) {
	switch {
	case o.Rows < 1:
		return nil, fmt.Errorf("the rows of each kind must be at least 1, not %d", o.Rows)
	case o.Split != "" && !slices.Contains(splits, o.Split):
		return nil, fmt.Errorf("the split must be %s or %s, not %q", dataset.Train, dataset.Val, o.Split)
	}
	bar := progress.New(o.Log, "Sampling rows", int64(d.Manifest.Rows()))
	defer bar.Close()

	samples, others := map[dataset.Kind]*reservoir{}, map[string]bool{}
	for entry := range d.Scan(splits...) {
		if err := cmp.Or(ctx.Err(), requireReadable(entry)); err != nil {
			return nil, err
		}
		bar.Add(1)
		if !allows(o.Kind, entry.Kind) || !allows(o.Source, entry.Source) || !allows(o.Split, entry.Split) {
			others[fmt.Sprintf("kind %q, source %q, split %s", entry.Kind, entry.Source, entry.Split)] = true
			continue
		}
		if samples[entry.Kind] == nil {
			samples[entry.Kind] = &reservoir{room: o.Rows, rng: rand.New(rand.NewPCG(o.Seed, 0))}
		}
		samples[entry.Kind].offer(entry)
	}
	if len(samples) == 0 {
		return nil, cmp.Or(problems.Report("no row matches; the dataset has", slices.Sorted(maps.Keys(others))), errors.New("the dataset has no rows"))
	}
	var sections []report.Section
	for _, kind := range slices.Sorted(maps.Keys(samples)) {
		sections = append(sections, report.Section{Kind: kind, Total: samples[kind].offered, Rows: samples[kind].rows})
	}
	return sections, nil
}

func allows[Name ~string](wanted, name Name) bool {
	return wanted == "" || strings.EqualFold(string(wanted), string(name))
}

// A reservoir keeps a sample in which every row that was offered is equally likely to be, in a random order.
type reservoir struct {
	room, offered int
	rng           *rand.Rand
	rows          []dataset.Entry
}

func (r *reservoir) offer(entry dataset.Entry) {
	r.offered++
	place := r.rng.IntN(r.offered)
	if len(r.rows) < r.room {
		r.rows = append(r.rows, entry)
		r.rows[len(r.rows)-1] = r.rows[place]
	}
	if place < r.room {
		r.rows[place] = entry
	}
}
