// Package judge has a language model grade answers. It keeps every reply that can be read, and no other.
package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/remote"
	"github.com/fovea-vlm/fovea/infer/replies"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// DefaultRequests is how many a judge gets at once.
const DefaultRequests = 8

// A reply that cannot be read is asked for again at each of these temperatures, with a reminder and room for this many tokens.
var retryTemperatures = []float64{0, 0.5, 1}

const retryTokens = 4096

var errUnreadable = errors.New("the reply holds no verdict")

// Judge is a model that grades.
type Judge struct {
	Model    infer.Generator
	Identity string // what its replies are cached under; empty keeps none
	Requests int    // 0 means [DefaultRequests]
	Log      io.Writer
}

// Grade is what a judge makes of one answer.
type Grade struct {
	Score  float64
	Answer string // the part of it that the judge took for the final answer
	// Unjudged marks a grade that stands in for one that no judge gave.
	Unjudged bool
}

// Task is one message to a judge.
type Task struct {
	Name      string // for errors
	Message   string
	MaxTokens int
	Seed      uint64
	Reminder  string // of the form that the reply must have
	// Read returns a grade for each answer in the message, or nil if the reply does not have them all.
	Read func(reply string) []Grade
}

// Grade returns each task's grades. A task that gets none is an error. The others still run, unless the judge itself fails.
func (j Judge) Grade(ctx context.Context, tasks []Task) ([][]Grade, error) {
	checked := insistent{j.Model, map[string]Task{}}
	for _, task := range tasks {
		checked.tasks[task.Message] = task
	}
	var model infer.Generator = checked
	if j.Identity != "" {
		cache, err := replies.Open(checked, "judge "+j.Identity)
		if err != nil {
			return nil, err
		}
		defer cache.Close()
		model = cache
	}
	bar := progress.New(j.Log, "Judging", int64(len(tasks)))
	defer bar.Close()

	grades, faults := make([][]Grade, len(tasks)), make([]error, len(tasks))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(cmp.Or(j.Requests, DefaultRequests))
	for i, task := range tasks {
		workers.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			request := infer.Ask(task.Message)
			request.MaxTokens, request.Seed = task.MaxTokens, task.Seed
			switch result, err := model.Generate(ctx, request); {
			case errors.Is(err, errUnreadable) || errors.Is(err, remote.ErrRejected):
				faults[i] = fmt.Errorf("%s: %w", task.Name, err)
			case err != nil:
				return fmt.Errorf("the judge failed on %s; run the command again to go on from there: %w", task.Name, err)
			default:
				grades[i] = task.Read(result.Answer)
			}
			bar.Add(1)
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	faults = slices.DeleteFunc(faults, func(fault error) bool { return fault == nil })
	return grades, problems.Report("the judge left some answers ungraded; run the command again to retry them", faults)
}

// insistent answers with a reply that its task can read, or else with an error, which no cache keeps.
type insistent struct {
	model infer.Generator
	tasks map[string]Task // by message
}

func (m insistent) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	task := m.tasks[request.Messages[0].Text()]
	for try := 0; ; try++ {
		result, err := m.model.Generate(ctx, request)
		switch {
		case err != nil || task.Read(result.Answer) != nil:
			return result, err
		case try == len(retryTemperatures):
			return infer.Result{}, fmt.Errorf("%w: %.80q", errUnreadable, result.Answer)
		}
		request = infer.Ask(task.Message + "\n" + task.Reminder)
		request.MaxTokens, request.Seed, request.Temperature = retryTokens, task.Seed+uint64(try), retryTemperatures[try]
	}
}
