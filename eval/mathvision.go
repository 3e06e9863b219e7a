package eval

import (
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/mathvision"
)

// askBoxed is what MathVision's authors put before a question, for a chain of thought.
const askBoxed = `Please solve the problem step by step and put your answer in one "\boxed{}". ` +
	`If it is a multiple choice question, only one letter is allowed in the "\boxed{}".` + "\n"

var mathVision = &Benchmark{
	Name: "mathvision", Title: "MathVision", Metric: "accuracy", MaxTokens: 2048,
	layouts: [][]string{{"test.jsonl", "testmini.jsonl"}, {"data/test.jsonl", "data/testmini.jsonl"}},
	split:   "test", imageFolders: []string{".."},
	read: readMathVision,
	grade: func(it *item, p Prediction) Verdict {
		got := mathvision.Extract(p.Answer)
		right := mathvision.Equal(it.answers[0], got) || it.options != nil && mathvision.Equal(it.options[it.answers[0][0]-'A'], got)
		return Verdict{Score: credit(right), Got: got, Unparsed: got == ""}
	},
	ideal: func(it *item) Prediction { return Prediction{Answer: `\boxed{` + it.answers[0] + "}"} },
	submit: func(dir string, attempts []attempt) (string, error) {
		return submitLines(dir, attempts, func(a attempt) map[string]any { return map[string]any{"id": a.id, "response": a.Answer} })
	},
}

func readMathVision(l *loader, r row) error {
	it := item{id: r.id(), stem: r.text("question"), options: r.texts("options", "choices"), answers: r.label("answer")}
	it.groups = r.namedGroups("level", "subject", "category")
	if err := it.checkLetter(); err != nil {
		return err
	}
	switch {
	case it.stem == "" || r.has("index"): // VLMEvalKit's question has its own hint, and the options
		it.prompt = it.stem
	case it.options == nil || strings.Join(it.options, "") == "ABCDE": // the picture shows them
		it.prompt = askBoxed + it.stem + "\n"
	default:
		it.prompt = askBoxed + it.stem + bracketedOptions(it.options) + "\n"
	}
	return l.add(r, it)
}
