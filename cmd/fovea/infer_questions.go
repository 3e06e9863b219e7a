//go:build cgo

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// answerFile prints a line of JSON for each question, in order, with the devices kept busy.
// One that fails gets a line with its error, and fails the command at the end.
func (f *inferFlags) answerFile(cmd *cobra.Command) error {
	questions, err := f.readQuestions(cmd.Context())
	if err != nil {
		return err
	}
	return f.withMethod(cmd, func(method infer.Generator, model *engine.Engine) error {
		ctx, stop := context.WithCancel(cmd.Context())
		var workers sync.WaitGroup
		defer workers.Wait()
		defer stop()
		waiting, lines, faults := make(chan int, len(questions)), make([]chan []byte, len(questions)), make([]error, len(questions))
		for i := range questions {
			lines[i] = make(chan []byte, 1)
			waiting <- i
		}
		close(waiting)
		for range f.atOnce(model) {
			workers.Go(func() {
				for i := range waiting {
					var line []byte
					if ctx.Err() == nil {
						line, faults[i] = f.answerLine(ctx, method, questions[i])
					}
					lines[i] <- line
				}
			})
		}
		bar := progress.New(cmd.ErrOrStderr(), "Answering", int64(len(questions)))
		defer bar.Close()
		for _, ready := range lines {
			line := <-ready
			if err := ctx.Err(); err != nil {
				return err
			}
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", line); err != nil {
				return err
			}
			bar.Add(1)
		}
		return problems.Report("some questions have no answer", slices.DeleteFunc(faults, func(err error) bool { return err == nil }))
	})
}

// readQuestions returns them with their images' paths.
func (f *inferFlags) readQuestions(ctx context.Context) ([]source.Question, error) {
	questions, rejected, err := source.ReadQuestions(ctx, f.questions)
	if err != nil {
		return nil, err
	}
	root := cmp.Or(f.imageRoot, filepath.Dir(f.questions))
	absolute, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	var faults []error
	for _, problem := range rejected {
		faults = append(faults, errors.New(problem.String()))
	}
	for i, q := range questions {
		if within, err := filepath.Rel(absolute, q.Image); err == nil { // it is absolute too
			q.Image = within
		}
		questions[i].Image = filepath.Join(root, q.Image)
		if !filepath.IsLocal(q.Image) {
			faults = append(faults, errors.New(q.Reject(source.OutsideFolder, "%s; name its folder with --images", q.Image).String()))
		} else if _, err := os.Stat(questions[i].Image); err != nil {
			faults = append(faults, errors.New(q.Reject(source.MissingImage, "%v", err).String()))
		}
	}
	if len(questions) == 0 && faults == nil {
		return nil, fmt.Errorf("%s has no questions", f.questions)
	}
	return questions, problems.Report(f.questions+" has bad questions", faults)
}

// answerLine returns the object of --json, after the question's own fields.
func (f *inferFlags) answerLine(ctx context.Context, method infer.Generator, q source.Question) ([]byte, error) {
	var result infer.Result
	request, err := f.request(q.Text, q.Image)
	if err == nil {
		result, err = method.Generate(ctx, request)
	}
	var outcome []byte
	if err == nil {
		outcome, err = json.Marshal(whole(result))
	}
	if err != nil {
		outcome, _ = json.Marshal(map[string]string{"error": err.Error()})
		err = fmt.Errorf("%s: %s: %w", q.File, q.Record, err)
	}
	asked, _ := json.Marshal(map[string]string{"id": q.ID, "image": q.Image, "question": q.Text})
	return slices.Concat(asked[:len(asked)-1], []byte(","), outcome[1:]), err
}
