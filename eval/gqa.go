package eval

import (
	"maps"
	"slices"
	"strings"
)

var gqa = &Benchmark{
	Name: "gqa", Title: "GQA", Metric: "accuracy", MaxTokens: 128,
	layouts: [][]string{{"*_balanced_questions.json"}, {"testdev*.json"}, {"llava_gqa*.jsonl"}, {"*_balanced_*/*.parquet"}},
	split:   "testdev", imageFolders: []string{"data/images"},
	read: readGQA,
	grade: func(it *item, p Prediction) Verdict {
		got := gqaAnswer(p.Answer)
		return Verdict{Score: credit(got == strings.ToLower(it.answers[0])), Got: got}
	},
	submit: func(dir string, attempts []attempt) (string, error) {
		return submitList(dir, attempts, func(a attempt) map[string]any {
			return map[string]any{"questionId": a.id, "prediction": gqaAnswer(a.Answer)}
		})
	},
}

// readGQA takes the official layout, LXMERT's, LLaVA's questions, and tables.
func readGQA(l *loader, r row) error {
	if r.has("image") && !r.has("question", "text") { // Hugging Face keeps the images in a table of their own
		l.album.pictures(r, r.id())
		return nil
	}
	if balanced := r.word("isbalanced"); r.has("answer") && (balanced == "false" || balanced == "0") { // the server wants an answer to those of a hidden split
		return nil
	}
	it := item{id: r.id(), prompt: shortPrompt(r.text("question", "sent", "text")), image: r.ident("imageid", "img_id"), answers: r.label("answer")}
	if weights, ok := r.cell("label").(map[string]any); ok {
		it.answers = slices.Sorted(maps.Keys(weights))
	}
	switch structure := r.with(r.cell("types")).word("structural"); structure {
	case "":
	case "query":
		it.groups = []string{"open"}
	default:
		it.groups = []string{"binary", structure}
	}
	return l.add(r, it)
}

// gqaAnswer is an answer as LLaVA hands it to the official scorer, which compares strings.
func gqaAnswer(answer string) string {
	return strings.ToLower(strings.TrimRight(strings.TrimSpace(answer), "."))
}
