package eval

import "github.com/fovea-vlm/fovea/eval/internal/reading"

var mmStar = &Benchmark{
	Name: "mmstar", Title: "MMStar", Metric: "accuracy", MaxTokens: 128,
	read: func(l *loader, r row) error {
		// The authors keep the options inside the question, and VLMEvalKit in columns.
		it := item{id: r.id(), stem: r.text("question"), options: r.lettered(""), answers: r.rightLetter("answer")}
		it.prompt, it.groups = letterPrompt(it.stem, it.options), r.label("category")
		if r.text("l2_category") != "" {
			it.groups = append(it.groups, r.text("category")+": "+r.text("l2_category"))
		}
		return l.add(r, it)
	},
	grade: func(it *item, p Prediction) Verdict { return letterVerdict(it, reading.MMStar(p.Answer)) },
}
