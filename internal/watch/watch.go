// Package watch shows a training run as it goes, in TensorBoard and on a page.
//
// Both are made from the lines of the run's logs alone, and are made again from them when the run resumes.
package watch

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"time"

	"github.com/fovea-vlm/fovea/internal/report"
	"github.com/fovea-vlm/fovea/internal/tensorboard"
)

// What a watcher writes in a run's folder.
const (
	eventsDir = "tensorboard"
	pageFile  = "report.html"
	draftFile = ".report.html.draft" // always the same, so the next page replaces one that a kill left
)

// pageInterval is the least time after which a step rewrites the page.
const pageInterval = 30 * time.Second

// Run is what the logs do not say of a run.
type Run struct {
	Title     string
	Steps     int         // in all
	Facts     [][2]string // names and values, such as the model, the devices and the memory plan
	PlannedGB float64     // 0 if there is no plan
}

// A Watcher follows one run. It is not safe for concurrent use.
type Watcher struct {
	dir    string
	events *tensorboard.Writer
	page   report.Training

	time      float64 // of the latest step, in Unix seconds
	pace      pace
	validated bool
}

// Open starts to watch the run in dir, given what metrics.jsonl and validation.jsonl hold so far.
// Any later steps of an earlier attempt are forgotten.
func Open(dir string, run Run, metrics, validations []byte) (*Watcher, error) {
	w := &Watcher{dir: dir, time: now(), page: report.Training{
		Title: run.Title, Steps: run.Steps, Facts: run.Facts, PlannedGB: run.PlannedGB, Scores: map[string]*report.Curve{},
	}}
	_, err := tensorboard.Open(filepath.Join(dir, eventsDir), func(events *tensorboard.Writer) error {
		w.events = events
		return w.replay(metrics, validations)
	})
	if err != nil {
		return nil, err
	}
	if err := w.writePage(); err != nil {
		w.events.Close()
		return nil, err
	}
	return w, nil
}

// replay puts each validation after its step, whose time it takes.
func (w *Watcher) replay(metrics, validations []byte) error {
	var waiting []validation
	err := w.eachLine("validation.jsonl", validations, func(line []byte) error {
		v, err := parseValidation(line)
		waiting = append(waiting, v)
		return err
	})
	if err != nil {
		return err
	}
	err = w.eachLine("metrics.jsonl", metrics, func(line []byte) error {
		for ; len(waiting) > 0 && waiting[0].Step <= w.page.Step; waiting = waiting[1:] {
			w.addValidation(waiting[0])
		}
		return w.addStep(line)
	})
	for _, v := range waiting {
		w.addValidation(v)
	}
	return err
}

func (w *Watcher) eachLine(name string, lines []byte, read func(line []byte) error) error {
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(lines, []byte("\ufeff"))) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := read(line); err != nil {
			return fmt.Errorf("%s, line %d: %w", filepath.Join(w.dir, name), number, err)
		}
	}
	return nil
}

// Step takes a line that has just been added to metrics.jsonl.
func (w *Watcher) Step(line []byte) error {
	if err := w.addStep(line); err != nil {
		return fmt.Errorf("the metrics after step %d: %w", w.page.Step, err)
	}
	if time.Since(w.page.Updated) < pageInterval {
		return w.events.Flush()
	}
	return cmp.Or(w.events.Flush(), w.writePage())
}

// Validation takes a line that has just been added to validation.jsonl, with pictures of its samples by id.
func (w *Watcher) Validation(line []byte, pictures map[string]image.Image) error {
	v, err := parseValidation(line)
	if err != nil {
		return fmt.Errorf("the validation after step %d: %w", w.page.Step, err)
	}
	for i, sample := range v.Samples {
		v.Samples[i].Illustrate(pictures[sample.ID])
	}
	w.addValidation(v)
	return cmp.Or(w.events.Flush(), w.writePage())
}

// Close writes the last page. Status is "finished", "stopped" or an error's text.
func (w *Watcher) Close(status string) error {
	w.page.Status = cmp.Or(status, report.Stopped)
	return cmp.Or(w.events.Close(), w.writePage())
}

// writePage replaces the page at once. It does not wait for the disk, since the logs can make the page again.
func (w *Watcher) writePage() error {
	w.page.Updated = time.Now()
	var page bytes.Buffer
	if err := w.page.Write(&page); err != nil {
		return err
	}
	draft := filepath.Join(w.dir, draftFile)
	defer os.Remove(draft)
	if err := os.WriteFile(draft, page.Bytes(), 0o666); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(w.dir, pageFile))
}

func now() float64 { return float64(time.Now().UnixMilli()) / 1000 }
