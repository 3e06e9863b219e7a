// Package run answers a benchmark's questions into a folder, in shards if need be, and resumes where it stopped.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// A Method answers a question, given its decoded images. It is called on several goroutines at once.
type Method func(ctx context.Context, question eval.Question, images []image.Image) (eval.Prediction, error)

// Options say where a run goes, and which part of it this call does.
type Options struct {
	Out string
	// Shard is this call's, from 0, among Shards. Questions on one image stay together. With no Shards, it does all.
	Shard, Shards int
	// SkipInvalid counts a question whose image cannot be read as wrong, instead of failing.
	SkipInvalid bool
	// Ranked says that the method chooses among options by their likelihood.
	Ranked bool
	Log    io.Writer // receives progress; nil is silent
}

// Run is one shard of a run, whose folder it has claimed.
type Run struct {
	set     *eval.Set
	options Options
	folder  *folder
	scenes  [][]eval.Question // still to answer, by their images
	own     int               // questions, answered or not
	faults  map[string]error  // by image
}

// Open finds what is left to answer, and checks those questions' images. It needs no model, so a mistake costs no loading.
func Open(ctx context.Context, set *eval.Set, options Options) (_ *Run, err error) {
	if options.Shards = cmp.Or(options.Shards, 1); options.Shard < 0 || options.Shard >= options.Shards {
		return nil, fmt.Errorf("there is no shard %d among %d, which count from 0", options.Shard, options.Shards)
	}
	if err := set.CheckAskable(); err != nil {
		return nil, err
	}
	r := &Run{set: set, options: options}
	if r.folder, err = claim(options.Out, options.Shard, options.Shards); err != nil {
		return nil, err
	}
	if err = r.findPending(ctx); err == nil {
		err = r.checkImages(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close gives up the claim on the shard.
func (r *Run) Close() error { return r.folder.close() }

func (r *Run) findPending(ctx context.Context) error {
	answered, err := r.folder.answered(ctx)
	places := map[string]int{}
	for _, q := range r.set.Questions {
		key := "question " + q.ID
		if len(q.Images) > 0 {
			key = "image " + q.Images[0].Key
		}
		if _, known := places[key]; !known {
			places[key], r.scenes = len(r.scenes), append(r.scenes, nil)
		}
		if place := places[key]; place%r.options.Shards == r.options.Shard {
			if r.own++; !answered[q.ID] {
				r.scenes[place] = append(r.scenes[place], q)
			}
		}
	}
	return err
}

func (r *Run) checkImages(ctx context.Context) error {
	var images []eval.Image
	var origins []string
	r.faults = map[string]error{}
	for _, scene := range r.scenes {
		for _, q := range scene {
			for _, img := range q.Images {
				if _, listed := r.faults[img.Key]; !listed {
					r.faults[img.Key], images, origins = nil, append(images, img), append(origins, q.Origin)
				}
			}
		}
	}
	faults := make([]error, len(images))
	err := progress.ForEach(ctx, r.options.Log, "Checking images", images, func(i int, img eval.Image) {
		data, err := img.Read()
		if err == nil {
			_, err = picture.Check(data)
		}
		faults[i] = err
	})
	var listed []error
	for i, fault := range faults {
		if r.faults[images[i].Key] = fault; fault != nil {
			listed = append(listed, fmt.Errorf("%s: %w", origins[i], fault))
		}
	}
	report := problems.Report(fmt.Sprintf("%d of %d images cannot be read", len(listed), len(images)), listed)
	switch {
	case err != nil || report == nil:
		return err
	case !r.options.SkipInvalid:
		return fmt.Errorf("%w\nTo count their questions as wrong, add --skip-invalid", report)
	}
	fmt.Fprintf(cmp.Or(r.options.Log, io.Discard), "%v\nTheir questions count as wrong.\n", report)
	return nil
}

// Answer records what the run is, unless the folder holds another, and has a method answer up to so many questions at once.
// Each answer is written as it comes. One that the model cannot take, for its length, is recorded as failed.
func (r *Run) Answer(ctx context.Context, record eval.Record, method Method, atOnce int) error {
	record.Version, record.Benchmark, record.Questions = eval.RecordVersion, r.set.Name, digest(r.set.Questions)
	record.Pictures = samplePictures(r.set.Questions)
	if err := r.folder.describe(record); err != nil {
		return err
	}
	bar, pending := progress.New(r.options.Log, "Answering", int64(r.own)), 0
	defer bar.Close()
	for _, scene := range r.scenes {
		pending += len(scene)
	}
	bar.Skip(int64(r.own - pending))

	group, running := errgroup.WithContext(ctx)
	group.SetLimit(max(atOnce, 1))
	for _, scene := range r.scenes {
		decoded := map[string]func() (image.Image, error){} // once for the scene, and dropped with it
		for _, q := range scene {
			if running.Err() != nil {
				break
			}
			var images []func() (image.Image, error)
			for _, img := range q.Images {
				if decoded[img.Key] == nil {
					decoded[img.Key] = sync.OnceValues(func() (image.Image, error) { return r.decode(img) })
				}
				images = append(images, decoded[img.Key])
			}
			group.Go(func() error {
				defer bar.Add(1)
				return r.answerOne(running, q, images, method)
			})
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

var errSkipped = errors.New("its image cannot be read")

func (r *Run) decode(img eval.Image) (image.Image, error) {
	if fault := r.faults[img.Key]; fault != nil {
		return nil, fmt.Errorf("%w: %w", errSkipped, fault)
	}
	data, err := img.Read()
	if err != nil {
		return nil, err
	}
	return picture.Decode(data)
}

func (r *Run) answerOne(ctx context.Context, q eval.Question, decoders []func() (image.Image, error), method Method) (err error) {
	var prediction eval.Prediction
	images := make([]image.Image, len(decoders))
	for i := 0; i < len(images) && err == nil; i++ {
		images[i], err = decoders[i]()
	}
	if err == nil {
		prediction, err = method(ctx, q, images)
	}
	if errors.Is(err, infer.ErrTooLong) || errors.Is(err, errSkipped) {
		prediction = eval.Prediction{Error: err.Error()}
	} else if err != nil {
		return fmt.Errorf("%s: %w", q.Origin, err)
	}
	prediction.ID = q.ID
	return r.folder.add(prediction, errors.Is(err, errSkipped))
}

// Outcome is what a run has come to.
type Outcome struct {
	Unanswered int          // questions, in all shards; while there are any, the rest is empty
	Submission string       // the file for the benchmark's server or official scorer, if it has one
	Result     *eval.Result // nil if the labels are hidden
}

// Finish writes the submission file and the score, once every shard has answered its questions.
func (r *Run) Finish(ctx context.Context, options eval.Options) (outcome Outcome, err error) {
	answered, err := r.folder.answered(ctx)
	for _, q := range r.set.Questions {
		if !answered[q.ID] {
			outcome.Unanswered++
		}
	}
	if err != nil || outcome.Unanswered > 0 {
		return outcome, err
	}
	predictions, err := r.set.ReadPredictions(ctx, r.options.Out)
	if err != nil {
		return outcome, err
	}
	if outcome.Submission, err = r.set.WriteSubmission(r.options.Out, predictions); err != nil || !r.set.Labelled {
		return outcome, err
	}
	options.Generated = !r.options.Ranked
	result, err := r.set.Score(ctx, predictions, options)
	if err != nil {
		return outcome, err
	}
	outcome.Result = &result
	return outcome, jsonfile.Write(filepath.Join(r.options.Out, eval.ScoreFile), result)
}
