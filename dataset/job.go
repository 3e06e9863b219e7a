package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// Options are the settings that every way of making a dataset shares.
type Options struct {
	Sources     []source.Spec
	Images      string  // the folder that holds the images
	Out         string  // the folder to write; an earlier dataset there is replaced
	ValShare    float64 // the share of images that go to the val split
	Seed        uint64
	SkipInvalid bool      // leave out bad records, instead of failing with an [InvalidError]
	EmbedImages bool      // store the images in the Parquet files
	Log         io.Writer // receives progress and skipped records; nil is silent
}

// InvalidError lists the bad records that stopped a dataset from being written.
type InvalidError struct {
	Problems []source.Problem
}

func (e *InvalidError) Error() string {
	return fmt.Sprint(problems.Report(fmt.Sprintf("%d bad record(s)", len(e.Problems)), e.Problems))
}

// A job is the making of one dataset. It holds the steps that builders share: checking options
// and images, gathering problems, and saving.
type job struct {
	Options
	manifest Manifest
	problems []source.Problem
}

// startJob checks the options, so that a mistake in them costs no reading.
func startJob(builder string, options Options) (*job, error) {
	switch {
	case len(options.Sources) == 0 && builder != ownRows:
		return nil, errors.New("no source was given")
	case !(options.ValShare >= 0 && options.ValShare <= 1):
		return nil, fmt.Errorf("the val share must be between 0 and 1, not %v", options.ValShare)
	}
	if err := staging.CheckReplaceable(options.Out, isDataset, manifestName, string(Train), string(Val)); err != nil {
		return nil, err
	}
	root, err := filepath.Abs(options.Images)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the images folder %s does not exist or is not a folder", options.Images)
	}
	return &job{Options: options, manifest: Manifest{
		Format:        formatName,
		FormatVersion: FormatVersion,
		Builder:       builder,
		Sources:       slices.Clone(options.Sources),
		ImageRoot:     root,
		EmbedImages:   options.EmbedImages,
		Seed:          options.Seed,
		ValShare:      options.ValShare,
		Counts:        map[Split]Counts{},
		Rejected:      map[source.Reason]int{},
	}}, nil
}

func isDataset(dir string) bool {
	_, err := readManifest(dir)
	return err == nil
}

func (j *job) logf(format string, args ...any) {
	if j.Log != nil {
		fmt.Fprintf(j.Log, format+"\n", args...)
	}
}

// settleProblems fails on the problems found so far, or reports and counts them as skipped.
func (j *job) settleProblems() error {
	if len(j.problems) > 0 && !j.SkipInvalid {
		return &InvalidError{Problems: j.problems}
	}
	for _, problem := range j.problems {
		j.logf("skipped %s", problem)
		j.manifest.Rejected[problem.Reason]++
	}
	return nil
}

// save writes the dataset aside, and moves it into place once it is whole.
func (j *job) save(ctx context.Context, examples func(Split) iter.Seq[Example]) (*Dataset, error) {
	err := staging.WriteDir(j.Out, func(dir string) error {
		for _, split := range splits {
			counts, err := writeSplit(ctx, filepath.Join(dir, string(split)), examples(split), j.EmbedImages)
			if err != nil {
				return err
			}
			j.manifest.Counts[split] = counts
		}
		if j.manifest.Rows() == 0 {
			return errors.New("the sources give no rows")
		}
		return j.manifest.write(dir)
	})
	if err != nil {
		return nil, err
	}
	return &Dataset{Dir: j.Out, Manifest: j.manifest}, nil
}
