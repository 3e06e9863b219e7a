package eval

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/judge"
	"github.com/fovea-vlm/fovea/eval/internal/python"
)

var mmVet = &Benchmark{
	Name: "mmvet", Title: "MM-Vet", Metric: "score", MaxTokens: 1024, Judged: true,
	layouts: [][]string{{"mm-vet.json"}},
	read: func(l *loader, r row) error {
		it := item{id: r.id(), prompt: r.text("question"), image: r.text("imagename"), answers: nonBlank(r.text("answer"))}
		if number, found := strings.CutPrefix(it.id, "v1_"); found {
			it.aliases = []string{number} // LLaVA's id
		}
		for _, listed := range r.texts("capability", "category") {
			it.groups = append(it.groups, strings.Fields(strings.ReplaceAll(strings.ToLower(listed), ",", " "))...)
		}
		return l.add(r, it)
	},
	stores: []string{"score"}, gradeAll: gradeMMVet,
	submit: func(dir string, attempts []attempt) (string, error) {
		return submitByID(dir, submissionFile, attempts, func(a attempt) any { return a.Answer })
	},
}

var mmVetJudging = &judging{
	model: "gpt-4-0613", source: "mm-vet_evaluator.py", names: []string{"prompt"}, digest: "8f9fd3317355b348",
	stored: func(r row, _ Options) (judge.Grade, bool) {
		runs := storedRuns(r)
		mean, _ := meanAndDeviation(runs)
		return judge.Grade{Score: mean}, runs != nil
	},
	cases: mmVetCases,
}

func gradeMMVet(ctx context.Context, attempts []attempt, options Options, result *Result) ([]Verdict, error) {
	grades, err := mmVetJudging.grades(ctx, attempts, options, result)
	if err != nil {
		return nil, err
	}
	noteRuns(attempts, result)
	return verdictsOf(attempts, grades), nil
}

// noteRuns gives the score of each run of the judge, if there were several.
func noteRuns(attempts []attempt, result *Result) {
	var totals []float64
	for i, a := range attempts {
		runs := storedRuns(a.stored())
		if i == 0 {
			totals = make([]float64, len(runs))
		}
		if len(runs) != len(totals) {
			return
		}
		for run, score := range runs {
			totals[run] += percent(score, float64(result.Questions))
		}
	}
	if _, deviation := meanAndDeviation(totals); len(totals) > 1 {
		result.note("the judge's runs gave %.1f, with a standard deviation of %.1f", totals, deviation)
	}
}

// storedRuns returns a row's score in each run of the judge, or nil unless all are from 0 to 1.
func storedRuns(r row) (runs []float64) {
	for _, text := range r.texts("score") {
		score, ok := share(text)
		if !ok {
			return nil
		}
		runs = append(runs, score)
	}
	return runs
}

func share(text string) (float64, bool) {
	score, ok := python.Float(text)
	return score, ok && 0 <= score && score <= 1
}

func meanAndDeviation(values []float64) (mean, deviation float64) {
	count := float64(len(values))
	for _, value := range values {
		mean += value
	}
	mean /= count
	for _, value := range values {
		deviation += (value - mean) * (value - mean)
	}
	return mean, math.Sqrt(deviation / count)
}

func mmVetCases(attempts []attempt, prompt wording) ([]judgeCase, error) {
	task := judge.Task{Reminder: "Reply with one number from 0.0 to 1.0, and nothing else.", Read: func(reply string) []judge.Grade {
		first, _, _ := strings.Cut(strings.TrimSpace(reply), " ")
		if score, ok := share(first); ok {
			return []judge.Grade{{Score: score}}
		}
		return nil
	}}
	if prompt == nil {
		const instruction = "Rate how far a response to a question about a picture agrees with the reference. " +
			"Parts of the reference that <AND> joins are all needed, and each earns its share. Of those that <OR> joins, any one is enough."
		return oneByOne(attempts, task, func(a attempt) string {
			return ownMessage(instruction, task.Reminder, map[string]string{"question": a.prompt, "reference": a.answers[0], "response": a.Answer})
		}), nil
	}
	task.MaxTokens = 3
	spaced := strings.NewReplacer("<AND>", " <AND> ", "<OR>", " <OR> ")
	return oneByOne(attempts, task, func(a attempt) string {
		return fmt.Sprintf("%s\n\n%s | %s | %s | ", strings.TrimSpace(prompt["prompt"]), a.prompt, spaced.Replace(a.answers[0]), a.Answer)
	}), nil
}
