package eval

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/judge"
)

// DefaultRequests is how many a judge gets at once.
const DefaultRequests = judge.DefaultRequests

// judgeTokens bounds a judge's reply.
const judgeTokens = 1024

// A judging is how a benchmark's answers get their grades: from a file, from a judge, or from the predictions' own columns.
type judging struct {
	model  string // the official judge, or empty if any will do
	source string // the authors' file that has the prompt
	// names are those of the prompt's strings in that file. A plain text file stands for the first.
	names  []string
	digest string // of the official strings

	// stored reads a grade that was given before. It reports whether the row has one that can be used.
	stored func(r row, options Options) (judge.Grade, bool)
	// settle grades an answer that needs no judge.
	settle func(a attempt, options Options) (judge.Grade, bool)
	// cases words the questions to the judge. They must cover every attempt.
	cases func(attempts []attempt, prompt wording) ([]judgeCase, error)
}

// A judgeCase is a message about some attempts, which get its grades in order.
type judgeCase struct {
	judge.Task
	about []attempt
}

// useGrades leaves each attempt with the stored grade that counts: the file's if one is named,
// and else the prediction's own unless there is a judge.
func (s *Set) useGrades(ctx context.Context, attempts []attempt, options Options) error {
	if !s.Judged || options.Grades == "" && options.Judge == nil {
		return nil
	}
	filed, err := s.ReadPredictions(ctx, nonBlank(options.Grades)...)
	if err != nil {
		return err
	}
	graded := s.match(filed, new(Result))
	for i, a := range attempts {
		grade := graded[s.places[a.id]]
		if grade.Answer != "" && a.Answer != "" && strings.TrimSpace(grade.Answer) != strings.TrimSpace(a.Answer) {
			return fmt.Errorf("%s grades another answer to question %s than that in the predictions", options.Grades, a.id)
		}
		if options.Grades != "" || a.Answer != "" { // a grade with no answer cannot be given again
			attempts[i].Stored = grade.Stored
		}
	}
	return nil
}

// grades returns one for each attempt.
func (j *judging) grades(ctx context.Context, attempts []attempt, options Options, result *Result) ([]judge.Grade, error) {
	grades, places, stored := make([]judge.Grade, len(attempts)), map[string]int{}, 0
	var open []attempt
	for i, a := range attempts {
		var found bool
		if grades[i], found = j.stored(a.stored(), options); found {
			stored++
		} else if j.settle != nil {
			grades[i], found = j.settle(a, options)
		}
		if !found {
			open, places[a.id] = append(open, a), i
		}
	}
	if stored > 0 {
		result.note("%d answer(s) count as an earlier judge read them", stored)
	}
	switch {
	case len(open) == 0:
		return grades, nil
	case options.Judge == nil:
		return nil, fmt.Errorf("%w: %d of them, such as %s; name one with --judge and --judge-url, or a file of its grades with --grades",
			ErrNeedsJudge, len(open), open[0].id)
	}
	return grades, j.ask(ctx, open, options, result, func(a attempt, grade judge.Grade) { grades[places[a.id]] = grade })
}

func (j *judging) ask(ctx context.Context, attempts []attempt, options Options, result *Result, take func(attempt, judge.Grade)) error {
	prompt, err := j.readPrompt(ctx, options.JudgePrompt)
	if err != nil {
		return err
	}
	cases, err := j.cases(attempts, prompt)
	if err != nil {
		return fmt.Errorf("%s: %w", options.JudgePrompt, err)
	}
	switch {
	case prompt == nil:
		result.depart("the judge was asked in Fovea's wording; for the official one, name the authors' %s with --judge-prompt", j.source)
	case prompt.digest() != j.digest:
		result.depart("the prompt in %s is not that of the authors' %s", options.JudgePrompt, j.source)
	}
	if !strings.Contains(options.JudgeName, j.model) {
		result.depart("the judge was %s, and the official one is %s", cmp.Or(options.JudgeName, "unnamed"), j.model)
	}

	tasks := make([]judge.Task, len(cases))
	for i, c := range cases {
		tasks[i] = c.Task
		tasks[i].Name, tasks[i].MaxTokens = "question "+c.about[0].id, cmp.Or(c.MaxTokens, judgeTokens)
	}
	grades, err := judge.Judge{Model: options.Judge, Identity: options.JudgeCache, Requests: options.Requests, Log: options.Log}.Grade(ctx, tasks)
	if err != nil {
		return err
	}
	for i, c := range cases {
		for k, a := range c.about {
			take(a, grades[i][k])
		}
	}
	return nil
}

// oneByOne gives each attempt a message of its own.
func oneByOne(attempts []attempt, task judge.Task, message func(attempt) string) []judgeCase {
	cases := make([]judgeCase, len(attempts))
	for i, a := range attempts {
		task.Message = message(a)
		cases[i] = judgeCase{task, attempts[i : i+1]}
	}
	return cases
}

// verdictsOf shows what the judge took for each answer, or else all of it.
func verdictsOf(attempts []attempt, grades []judge.Grade) []Verdict {
	verdicts := make([]Verdict, len(attempts))
	for i, grade := range grades {
		verdicts[i] = Verdict{Score: grade.Score, Got: cmp.Or(grade.Answer, attempts[i].Answer)}
	}
	return verdicts
}
