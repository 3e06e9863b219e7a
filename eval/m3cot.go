package eval

import (
	"cmp"
	"errors"

	"github.com/fovea-vlm/fovea/eval/internal/reading"
)

var m3CoT = &Benchmark{
	Name: "m3cot", Title: "M3CoT", Metric: "accuracy", MaxTokens: 1024,
	layouts: [][]string{{"test.jsonl", "dev.jsonl"}, {"data/test.jsonl", "data/dev.jsonl"}},
	split:   "test",
	read:    readM3CoT,
	adapt: func(_ *Set, r row, p *Prediction) {
		if r.has("messages") { // its "answer" is the label
			turns := append([]string{""}, r.texts("messages")...)
			p.Answer = turns[len(turns)-1]
		}
	},
	keepsFirst: true,
	grade: func(it *item, p Prediction) Verdict {
		return letterVerdict(it, reading.M3CoT(p.Answer, it.options))
	},
	ideal: func(it *item) Prediction { return Prediction{Answer: "(" + it.answers[0] + ")"} },
	submit: func(dir string, attempts []attempt) (string, error) {
		return submitLines(dir, attempts, func(a attempt) map[string]any {
			return map[string]any{"id": a.id, "choices": a.options, "messages": []string{a.prompt, a.Answer}}
		})
	},
}

func readM3CoT(l *loader, r row) error {
	it := item{id: r.id(), stem: r.text("question"), options: r.texts("choices"), answers: r.rightLetter("answer"), groups: r.namedGroups("domain", "topic")}
	if it.options == nil && l.answered {
		return errNoLabels
	}
	if it.options == nil {
		return errors.New("it has no choices, so this is not a file of M3CoT's questions")
	}
	if err := it.checkLetter(); err != nil {
		return err
	}
	if context := r.text("context"); context != "" {
		it.prompt = "[Context]\n" + context + "\n"
	}
	if it.stem != "" {
		it.prompt += "[Question]\n" + it.stem + "\n[Choices]" + bracketedOptions(it.options)
	}
	if turns := r.texts("messages"); turns != nil {
		it.prompt = cmp.Or(it.prompt, turns[0])
	}
	if !r.lists("image") {
		it.image = it.id
	}
	return l.add(r, it)
}
