package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// MergeOptions say what to merge, and where to.
type MergeOptions struct {
	Adapter string // its folder, or its run's
	Model   string // "" for the base that the adapter records
	Out     string // a new folder
	DType   string // "" or "auto" keeps each tensor's own
	// WithoutResampler merges the rest of an adapter that has a resampler.
	WithoutResampler bool

	shardBytes int
}

// Merged describes a merged checkpoint.
type Merged struct {
	Changed int // tensors
	// Lost is the norm of the changed tensors' rounding error, as a share of the norm of their update.
	// MostLost is the same for the one tensor where it is largest.
	Lost, MostLost float64
	// Notes say what a caller must do to give the model its input as the adapter was trained.
	Notes []string
}

// Merge adds an adapter to its base, and writes a checkpoint that transformers loads.
func Merge(ctx context.Context, o MergeOptions, progress io.Writer) (merged Merged, err error) {
	checkOut := func() error { return staging.CheckReplaceable(o.Out, func(string) bool { return true }) }
	if err := checkOut(); err != nil {
		return merged, err
	}
	a, err := o.readAdapter()
	if err != nil {
		return merged, err
	}
	m, err := o.openBase(ctx, a, progress)
	if err != nil {
		return merged, err
	}
	defer m.Close()
	v, err := m.Fit(ctx, a, "", progress)
	if err != nil {
		return merged, err
	}
	if err := m.Place("cpu", o.DType); err != nil {
		return merged, err
	}
	g := &merger{Variant: v, converts: !strings.EqualFold(cmp.Or(o.DType, "auto"), "auto")}
	err = staging.WriteDir(o.Out, func(dir string) error {
		if err := g.writeSettings(dir); err != nil {
			return err
		}
		if err := g.writeWeights(ctx, dir, cmp.Or(o.shardBytes, shardBytes), progress); err != nil {
			return err
		}
		return cmp.Or(checkOpens(ctx, dir), checkOut()) // a merge can take minutes
	})
	if err != nil {
		return merged, err
	}
	return Merged{g.changed, g.total.lost(), g.mostLost, g.notes()}, staging.SweepBeside(o.Out)
}

func (o MergeOptions) readAdapter() (*adapter.Adapter, error) {
	dirs, err := adapter.Find(o.Adapter)
	if err != nil {
		return nil, err
	}
	if len(dirs) > 1 {
		return nil, fmt.Errorf("%s holds %d adapters, and a merge takes one: %s", o.Adapter, len(dirs), strings.Join(dirs, ", "))
	}
	a, err := adapter.Read(dirs[0])
	switch {
	case err != nil || a.Manifest == nil:
	case a.Manifest.MaskHead != nil:
		err = fmt.Errorf("%s cannot be merged: transformers has no place for its mask head, without which it draws no masks", a.Dir)
	case a.Manifest.Resampler != nil && !o.WithoutResampler:
		err = fmt.Errorf("%s has a resampler for close-ups, which transformers has no place for. "+
			"--without-resampler merges the rest, which answers as before where there are no close-ups", a.Dir)
	}
	return a, err
}

func (o MergeOptions) openBase(ctx context.Context, a *adapter.Adapter, progress io.Writer) (*Model, error) {
	name := cmp.Or(o.Model, a.Config.Base)
	if name == "" {
		return nil, errors.New("the adapter records no base: name it with --model")
	}
	facts, err := Inspect(ctx, name) // which spares the download of a base that is then refused
	switch {
	case err != nil && o.Model == "":
		return nil, fmt.Errorf("%w\nThat is the base that the adapter records. Name another with --model", err)
	case err != nil:
		return nil, err
	case facts.Layout == "original":
		return nil, fmt.Errorf("%s is in its authors' layout, and a merge needs the base in transformers' layout: name that with --model", name)
	}
	return Open(ctx, name, progress)
}

func checkOpens(ctx context.Context, dir string) error {
	m, err := Open(ctx, dir, nil)
	if err == nil {
		m.Close()
	}
	return err
}
