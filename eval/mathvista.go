package eval

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/judge"
	"github.com/fovea-vlm/fovea/eval/internal/reading"
)

var mathVista = &Benchmark{
	Name: "mathvista", Title: "MathVista", Metric: "accuracy", MaxTokens: 1024, Judged: true,
	layouts: [][]string{{"testmini.json", "test.json"}, {"data/testmini.json", "data/test.json"}},
	split:   "testmini", imageFolders: []string{"data"},
	read: readMathVista, load: loadMathVista,
	adapt: func(_ *Set, r row, p *Prediction) {
		if r.lists("response") || r.lists("extraction") { // the authors' "prediction" is the normalised extraction
			p.Answer = r.text("response")
		}
	},
	stores: []string{"extraction", "res"}, gradeAll: gradeMathVista,
	ideal: func(it *item) Prediction {
		if got, _ := problemOf(it).Normalize(it.answers[0]); got != it.answers[0] && it.options != nil { // the choice reads as a letter
			return Prediction{Answer: letter(slices.Index(it.options, it.answers[0]))}
		}
		return Prediction{Answer: it.answers[0]}
	},
	submit: func(dir string, attempts []attempt) (string, error) {
		return submitByID(dir, submissionFile, attempts, func(a attempt) any {
			entry := maps.Clone(problemOf(a.item).record)
			entry["pid"], entry["query"], entry["response"] = a.id, a.prompt, a.Answer
			return entry
		})
	},
}

type mathVistaProblem struct {
	reading.MathVista
	record map[string]any // what the official scripts want beside a response
}

func problemOf(it *item) mathVistaProblem { return it.facts.(mathVistaProblem) }

func readMathVista(l *loader, r row) error {
	if r.has(valueColumn) { // of the file of queries, which is read last
		return nil
	}
	form := reading.MathVista{Choices: r.texts("choices"), Type: r.word("answer_type")}
	if r.word("question_type") == "free_form" {
		form.Choices = nil
	}
	if form.Choices == nil && !slices.Contains([]string{"integer", "float", "list"}, form.Type) {
		return fmt.Errorf("a question of MathVista needs choices, or an answer_type of integer, float or list, and this one has %q", form.Type)
	}
	it := item{id: r.id(), prompt: r.text("query"), stem: r.text("question"), options: form.Choices, answers: nonBlank(r.text("answer"))}
	var stated bool
	if form.Precision, stated = r.integer("precision"); !stated { // VLMEvalKit's sheet has none
		form.Precision = decimals(r.text("answer"))
	}
	if r.has("index") { // its question is the query
		it.prompt = it.stem
	}
	if it.prompt == "" {
		it.prompt, it.reworded = ownMathVistaQuery(it.stem, r.text("unit"), form), true
	}
	about := r
	if r.has("metadata") {
		about = r.with(r.cell("metadata"))
	}
	it.split = about.word("split")
	it.groups = slices.Concat(r.namedGroups("question_type", "answer_type"), about.namedGroups("task", "skills", "grade", "language"))
	problem := mathVistaProblem{form, map[string]any{}}
	for _, column := range []string{"question", "choices", "unit", "precision", "question_type", "answer_type", "metadata"} {
		problem.record[column] = r.cell(column)
	}
	it.facts = problem
	return l.add(r, it)
}

// decimals counts the digits after a number's point.
func decimals(number string) int {
	_, fraction, _ := strings.Cut(number, ".")
	return len(fraction)
}

// loadMathVista takes the official queries that the references lack from the predictions, or the authors' file of them.
func loadMathVista(l *loader) error {
	take := func(column string) func(row) error {
		return func(r row) error {
			if it := l.byID[r.id()]; it != nil && it.reworded && r.text(column) != "" {
				it.prompt, it.reworded = r.text(column), false
			}
			return nil
		}
	}
	if err := l.readReferences(); err != nil {
		return err
	}
	l.peekAtPredictions(take("query"))
	if queries := l.beside("query.json", "data/query.json"); queries != "" {
		return eachRow(l.ctx, queries, take(valueColumn))
	}
	return nil
}

func ownMathVistaQuery(question, unit string, form reading.MathVista) string {
	if unit != "" {
		question += " (in " + unit + ")"
	}
	wanted := "a list in square brackets"
	switch {
	case form.Choices != nil:
		wanted = "the letter of the right option"
	case form.Type == "integer":
		wanted = "a whole number"
	case form.Type == "float":
		wanted = fmt.Sprintf("a number rounded to %d decimal(s)", form.Precision)
	}
	return question + bracketedOptions(form.Choices) + "\nEnd your reply with " + wanted + "."
}

// MathVista's judge only extracts the answer from a response.
var mathVistaJudging = &judging{
	source: "ext_ans.py", names: []string{"demo_prompt"}, digest: "ba12562e222fb2b7",
	stored: func(r row, _ Options) (judge.Grade, bool) {
		return judge.Grade{Answer: r.text("extraction", "res")}, r.has("extraction", "res")
	},
	settle: func(a attempt, options Options) (judge.Grade, bool) {
		if problemOf(a.item).Direct(a.Answer) {
			return judge.Grade{Answer: a.Answer}, true
		}
		bare, isBare := problemOf(a.item).Bare(a.Answer)
		return judge.Grade{Answer: bare, Unjudged: true}, isBare && options.Judge == nil
	},
	cases: mathVistaCases,
}

func mathVistaCases(attempts []attempt, prompt wording) ([]judgeCase, error) {
	task := judge.Task{
		Reminder: "Reply with that answer alone: an option's letter, a number without its unit, or a list like [1, 2]. If there is none, reply: none",
		Read: func(reply string) []judge.Grade {
			if reply = strings.TrimSpace(reply); reply != "" {
				return []judge.Grade{{Answer: reply}}
			}
			return nil
		},
	}
	return oneByOne(attempts, task, func(a attempt) string {
		if prompt == nil {
			const instruction = "Find the final answer that a response gives to a question, whether it is right or wrong."
			return ownMessage(instruction, task.Reminder, map[string]string{"question": a.prompt, "response": a.Answer})
		}
		return strings.Join([]string{strings.TrimSpace(prompt["demo_prompt"]), a.prompt, a.Answer, "Extracted answer: "}, "\n\n")
	}), nil
}

func gradeMathVista(ctx context.Context, attempts []attempt, options Options, result *Result) ([]Verdict, error) {
	grades, err := mathVistaJudging.grades(ctx, attempts, options, result)
	if err != nil {
		return nil, err
	}
	judgeSaw := options.Judge != nil && slices.ContainsFunc(attempts, func(a attempt) bool { return !problemOf(a.item).Direct(a.Answer) })
	noteOwnQuestions(attempts, result, judgeSaw, "use the Parquet files, or put the authors' query.json beside the references")
	if slices.ContainsFunc(grades, func(grade judge.Grade) bool { return grade.Unjudged }) {
		result.depart("answers that are a bare letter, number or list were taken as they are, where the official rule asks a judge")
	}
	verdicts := make([]Verdict, len(attempts))
	for i, a := range attempts {
		got, parsed := problemOf(a.item).Normalize(grades[i].Answer)
		verdicts[i] = Verdict{Score: credit(got == a.answers[0]), Got: got, Unparsed: !parsed}
	}
	return verdicts, nil
}
