package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// Options are the settings that every way of making a dataset shares.
type Options struct {
	Sources  []source.Spec
	Images   string  // the folder that holds the images of sources that name none
	Out      string  // the folder to write; an earlier dataset there is replaced
	ValShare float64 // the share of images that go to the val split
	Seed     uint64
	// Exclude lists benchmarks whose images are left out: files, folders, or sources as FORMAT=PATH.
	Exclude []string
	// IgnoreSplits lets images that their source marks as val or test be trained on. No conversation has such a mark.
	IgnoreSplits bool
	SkipInvalid  bool      // leave out bad records, instead of failing with an [InvalidError]
	EmbedImages  bool      // store the images in the Parquet files
	Log          io.Writer // receives progress and skipped records; nil is silent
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
	finder   source.Finder
	guard    guard
	resume   *resumption
}

// startJob checks the options, so that a mistake in them costs no reading. The caller closes the job.
func startJob(builder string, options Options) (*job, error) {
	switch {
	case len(options.Sources) == 0 && builder != ownRows:
		return nil, errors.New("no source was given")
	case builder != ownRows && !slices.ContainsFunc(options.Sources, func(s source.Spec) bool { return !s.LendsOnly }):
		return nil, errors.New("every source has weight=0, so none gives rows")
	case !(options.ValShare >= 0 && options.ValShare <= 1):
		return nil, fmt.Errorf("the val share must be between 0 and 1, not %v", options.ValShare)
	}
	if err := staging.CheckReplaceable(options.Out, isDataset, manifestName, string(Train), string(Val)); err != nil {
		return nil, err
	}
	j := &job{Options: options, guard: guard{fates: map[digest]fate{}, ids: groups{}}, manifest: Manifest{
		Format:        formatName,
		FormatVersion: FormatVersion,
		Builder:       builder,
		Sources:       slices.Clone(options.Sources),
		Exclude:       options.Exclude,
		IgnoreSplits:  options.IgnoreSplits,
		EmbedImages:   options.EmbedImages,
		Seed:          options.Seed,
		ValShare:      options.ValShare,
		Counts:        map[Split]Counts{},
		Rejected:      map[source.Reason]int{},
	}}
	if err := j.checkSources(builder == imported); err != nil {
		return nil, err
	}
	var err error
	j.resume, err = resume(options.Out)
	return j, err
}

// checkSources checks each source's format and folder, and gives the job's folder to those that name none.
func (j *job) checkSources(conversations bool) (err error) {
	if j.Images != "" || len(j.Sources) == 0 {
		if j.manifest.ImageRoot, err = imageFolder(j.Images); err != nil {
			return err
		}
	}
	j.Sources = slices.Clone(j.Sources)
	for i, spec := range j.Sources {
		j.Sources[i].Images = j.manifest.ImageRoot
		if err = spec.Check(conversations); err == nil && spec.Images != "" {
			j.Sources[i].Images, err = imageFolder(spec.Images)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func imageFolder(path string) (string, error) {
	root, err := filepath.Abs(path)
	if info, missing := os.Stat(root); missing != nil || !info.IsDir() {
		return "", fmt.Errorf("the images folder %s does not exist or is not a folder", path)
	}
	return root, err
}

func isDataset(dir string) bool {
	_, err := readManifest(dir)
	return err == nil
}

func (j *job) close() { j.resume.close() }

func (j *job) logf(format string, args ...any) {
	if j.Log != nil {
		fmt.Fprintf(j.Log, format+"\n", args...)
	}
}

// leaveOut counts records that are sound, but may not be used.
func (j *job) leaveOut(reason source.Reason, records int) {
	if records > 0 {
		j.manifest.Rejected[reason] += records
	}
}

// reject lists a fault that spoils some records which have been counted as read.
func (j *job) reject(problem source.Problem, records int) {
	j.problems = append(j.problems, problem)
	j.leaveOut(problem.Reason, records)
}

// rejectUnread lists faults that each stand for a record of their own.
func (j *job) rejectUnread(problems ...source.Problem) {
	j.manifest.Records.Read += len(problems)
	for _, problem := range problems {
		j.reject(problem, 1)
	}
}

// failure returns the error that the problems found so far will end the job with, if any.
func (j *job) failure() error {
	if len(j.problems) > 0 && !j.SkipInvalid {
		return &InvalidError{Problems: j.problems}
	}
	return nil
}

// save settles the problems, writes the dataset aside, and moves it into place once it is whole.
func (j *job) save(ctx context.Context, produce producer) (*Dataset, error) {
	if err := j.failure(); err != nil {
		return nil, err
	}
	for _, problem := range j.problems {
		j.logf("skipped %s", problem)
	}
	err := staging.WriteDir(j.Out, func(dir string) error {
		if err := j.manifest.writeRows(ctx, dir, produce); err != nil {
			return err
		}
		if j.manifest.Rows() == 0 {
			return j.noRows()
		}
		return j.manifest.write(dir)
	})
	if err != nil {
		return nil, err
	}
	return &Dataset{Dir: j.Out, Manifest: j.manifest}, j.resume.finish()
}

func (j *job) noRows() error {
	if len(j.manifest.Rejected) == 0 {
		return errors.New("the sources give no rows")
	}
	hint := ""
	if j.manifest.Rejected[Untargeted] > 0 {
		hint = "; questions need boxes, from with=FILE or from another source such as coco=instances.json,weight=0"
	}
	return fmt.Errorf("the sources give no rows; rejected: %s%s", Tally(j.manifest.Rejected), hint)
}
