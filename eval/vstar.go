package eval

import (
	"crypto/sha256"
	"math/rand/v2"
	"slices"
)

var vStar = &Benchmark{
	Name: "vstar", Title: "V*Bench", Metric: "accuracy", MaxTokens: 128, Ranks: true,
	layouts:      [][]string{{"direct_attributes/*.json", "relative_position/*.json"}, {"test_questions.jsonl"}, {"sa_*.json"}},
	imageFolders: []string{".."},
	read:         readVStar,
	stores:       generatedColumns,
	grade:        func(it *item, p Prediction) Verdict { return letterVerdict(it, matchOption(p.Answer, it.options)) },
}

func readVStar(l *loader, r row) error {
	it := item{id: r.id(), stem: r.text("question"), options: r.lettered(""), answers: r.rightLetter("label", "answer"), groups: r.label("category")}
	switch options := r.texts("options"); {
	case len(options) > 0: // the official file of one image, whose first option is the right one
		it.id, it.groups = folderName(r.file)+"/"+bareName(r.file), []string{folderName(r.file)}
		order := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(it.id)))).Perm(len(options))
		for _, index := range order {
			it.options = append(it.options, options[index])
		}
		it.image, it.answers = it.id, []string{letter(slices.Index(order, 0))}
	case r.has("text"):
		it.stem, it.options = splitOptions(r.text("text"), "(%s) ")
	}
	it.prompt = letterPrompt(it.stem, it.options)
	return l.add(r, it)
}
