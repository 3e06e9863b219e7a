package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/judge"
	"github.com/fovea-vlm/fovea/eval/internal/reading"
)

// askPlace is for files that have no question.
const askPlace = "In which country, and which of its first-level regions, was this picture taken? Name both in English, even if you must guess, " +
	"in the form <answer>$country,administrative_area_level_1$</answer>."

var seekWorld = &Benchmark{
	Name: "seekworld", Title: "SeekWorld", Metric: "accuracy", MaxTokens: 2048, Judged: true,
	layouts: [][]string{{"*.jsonl"}}, split: "test",
	read: readSeekWorld,
	adapt: func(_ *Set, r row, p *Prediction) {
		p.ID = cmp.Or(p.ID, placeID(r.text("image")), strconv.Itoa(r.number))
	},
	stores: []string{"is_correct"},
	gradeAll: func(ctx context.Context, attempts []attempt, options Options, result *Result) ([]Verdict, error) {
		grades, err := seekWorldJudging.grades(ctx, attempts, options, result)
		for i := range grades {
			grades[i].Answer, _ = reading.Place(attempts[i].Answer)
		}
		noteOwnQuestions(attempts, result, false, "use the authors' file, which has each message")
		return verdictsOf(attempts, grades), err
	},
	parts: func(verdicts []Verdict) []Part {
		var rewarded float64
		for _, v := range verdicts {
			rewarded += credit(reading.Rewarded(v.Got, v.Wanted))
		}
		return append(meanOfGroups(verdicts), Part{"training reward", percent(rewarded, float64(len(verdicts))), len(verdicts)})
	},
	ideal: func(it *item) Prediction {
		place, _, _ := strings.Cut(strings.Trim(it.answers[0], "$"), "/")
		return Prediction{Answer: "<answer>$" + place + "$</answer>"}
	},
}

func readSeekWorld(l *loader, r row) error {
	it := item{image: r.text("image"), answers: r.label("ground_truth", "answer")}
	turns := r.cell("message")
	if text, isText := turns.(string); isText {
		if err := json.Unmarshal([]byte(text), &turns); err != nil {
			return fmt.Errorf("its message is not JSON: %w", err)
		}
	}
	for _, turn := range r.with(map[string]any{"turns": turns}).rows("turns") {
		var text string
		for _, part := range turn.rows("content") {
			text, it.image = text+part.text("text", valueColumn), cmp.Or(it.image, part.text("image"))
		}
		switch turn.word("role") {
		case "system":
			it.system = text
		case "user":
			it.prompt = text
		}
	}
	if it.prompt == "" {
		it.prompt, it.reworded = askPlace, true
	}
	it.image = placeID(it.image)
	it.id = cmp.Or(r.id(), it.image, strconv.Itoa(r.number))
	if len(l.References) > 1 { // such as the global set and China's
		it.groups = []string{filepath.Base(r.file)}
	}
	return l.add(r, it)
}

// placeID is an image's name and its folder's. The rest of its path is that on the authors' machine.
func placeID(path string) string {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	return strings.Join(names[max(0, len(names)-2):], "/")
}

var seekWorldJudging = &judging{
	model: "gpt-4o-mini", source: "eval_zero_7b_acc.py", names: []string{"prompt"}, digest: "85217e7edbc7f1db",
	stored: func(r row, _ Options) (judge.Grade, bool) {
		right, err := strconv.ParseBool(r.ident("is_correct"))
		return judge.Grade{Score: credit(right)}, err == nil
	},
	cases: seekWorldCases,
}

func seekWorldCases(attempts []attempt, prompt wording) ([]judgeCase, error) {
	const gotField, wantedField = "{pred_answer}", "{true_answer}"
	task := judge.Task{Reminder: "End your reply with [yes] or [no].", Read: readPlaceVerdict}
	if err := prompt.needs("prompt", gotField, wantedField); prompt != nil && err != nil {
		return nil, err
	}
	return oneByOne(attempts, task, func(a attempt) string {
		_, place := reading.Place(a.Answer)
		if prompt == nil {
			const instruction = "Does a guess name both the country and the first-level region of the reference? " +
				"Slashes part the names of that one region, and any of them will do."
			return ownMessage(instruction, task.Reminder, map[string]string{"guess": place, "reference": a.answers[0]})
		}
		return strings.NewReplacer(gotField, place, wantedField, a.answers[0]).Replace(strings.TrimSpace(prompt["prompt"]))
	}), nil
}

// readPlaceVerdict takes a yes that comes with no no, in Chinese or English.
func readPlaceVerdict(reply string) []judge.Grade {
	reply = strings.NewReplacer("[是]", "[yes]", "[否]", "[no]").Replace(strings.ToLower(reply))
	yes, no := strings.Contains(reply, "[yes]"), strings.Contains(reply, "[no]")
	if !yes && !no {
		return nil
	}
	return []judge.Grade{{Score: credit(!no)}}
}
