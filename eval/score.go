package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/fovea-vlm/fovea/infer"
)

// Options are what some benchmarks need to know.
type Options struct {
	// Generated says that no answer was chosen by likelihood. Predictions that show this themselves do not need it.
	Generated bool

	Judge       infer.Generator
	JudgeName   string
	JudgeCache  string // what its replies are kept under, such as its URL and name; empty keeps none
	JudgePrompt string // the user's copy of the official file
	Grades      string // a file of stored ones
	Requests    int    // how many the judge gets at once
	Log         io.Writer
}

// ErrNeedsJudge is wrapped by [Set.Score] when it needs a judge or stored grades, and has neither.
var ErrNeedsJudge = errors.New("the answers need a judge")

// Score grades each question once. One that has no prediction, or whose prediction is an error, is wrong.
func (s *Set) Score(ctx context.Context, predictions []Prediction, options Options) (Result, error) {
	if !s.Labelled {
		return Result{}, fmt.Errorf("the references have questions of %s but no labels; add their file with --references", s.Title)
	}
	result := Result{Benchmark: s.Name, Metric: s.Metric, Official: true, Notes: slices.Clone(s.notes), Questions: len(s.items)}
	attempts := s.match(predictions, &result)
	if len(result.Missing) == len(s.items) && len(predictions) > 0 {
		return Result{}, fmt.Errorf("no prediction is for a question of the references: their ids are like %q, and the questions' like %q",
			predictions[0].ID, s.items[0].id)
	}
	verdicts, err := s.gradeEach(ctx, attempts, options, &result)
	if err != nil {
		return Result{}, err
	}
	for i, a := range attempts {
		v := &verdicts[i]
		v.ID, v.Wanted, v.Cluster, v.Groups = a.id, cmp.Or(v.Wanted, a.answers[0]), cmp.Or(a.cluster, a.id), a.groups
		switch {
		case !a.answered():
			v.Score, v.Got, v.Unparsed = 0, "", false
		case v.Unparsed:
			result.Unparsed = append(result.Unparsed, a.id)
		}
		if a.Error != "" {
			result.Failed = append(result.Failed, a.id)
		}
	}
	if s.Ranks && (options.Generated || slices.ContainsFunc(attempts, attempt.wasGenerated)) {
		result.depart("the answers were generated, as LLaVA's are; the official tool ranks the options, as eval run --likelihood does")
	}
	parts := s.parts
	if parts == nil {
		parts = meanOfGroups
	}
	result.Score, result.Parts, result.Verdicts = s.Headline(verdicts), parts(verdicts), verdicts
	return result, nil
}

func (a attempt) answered() bool { return a.ID != "" && a.Error == "" }

func (s *Set) gradeEach(ctx context.Context, attempts []attempt, options Options, result *Result) ([]Verdict, error) {
	if s.parseLetter != nil {
		return gradeLetters(attempts, s.parseLetter, result), nil
	}
	verdicts := make([]Verdict, len(attempts))
	if s.gradeAll == nil {
		for i, a := range attempts {
			if !a.answered() {
				a.Prediction = Prediction{}
			}
			verdicts[i] = s.grade(a.item, a.Prediction)
		}
		return verdicts, ctx.Err()
	}
	answered := slices.DeleteFunc(slices.Clone(attempts), func(a attempt) bool { return !a.answered() })
	if err := s.useGrades(ctx, answered, options); err != nil {
		return nil, err
	}
	graded, err := s.gradeAll(ctx, answered, options, result)
	if err != nil {
		return nil, err
	}
	for i, a := range answered {
		verdicts[s.places[a.id]] = graded[i]
	}
	return verdicts, nil
}
