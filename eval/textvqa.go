package eval

import "strings"

var textVQA = &Benchmark{
	Name: "textvqa", Title: "TextVQA", Metric: "accuracy", MaxTokens: 128,
	layouts: [][]string{{"textvqa_0*.json", "llava_textvqa*.jsonl"}},
	split:   "val", imageFolders: []string{"train_images", "test_images"},
	read: readTextVQA, complete: askWithoutOCR,
	adapt: func(_ *Set, r row, p *Prediction) {
		if _, numbered := r.integer("question_id"); r.has("prompt") && (!numbered || len(p.ID) == imageIDLength) {
			p.ID = textVQAKey(p.ID, askedInTextVQA(r.text("prompt")))
		}
	},
	grade: func(it *item, p Prediction) Verdict { return consensus(it.answers, p.Answer, normalizeTextVQA) },
	ideal: func(it *item) Prediction {
		_, commonest := tally(it.answers, normalizeTextVQA)
		return Prediction{Answer: commonest}
	},
	submit: func(dir string, attempts []attempt) (string, error) {
		return submitAnswers(dir, attempts, func(p Prediction) string { return p.Answer })
	},
}

const (
	ocrLine = "Reference OCR token: "
	// imageIDLength is that of an Open Images id, which is hexadecimal and may have only digits.
	imageIDLength = 16
)

// textVQAKey is how LLaVA's files name a question: their question_id is the image's.
func textVQAKey(image, question string) string {
	return image + " " + strings.ToLower(strings.TrimSpace(question))
}

// askedInTextVQA returns the question in one of LLaVA's prompts, whose OCR line may come first.
func askedInTextVQA(prompt string) string {
	first, rest, _ := strings.Cut(prompt, "\n")
	if strings.HasPrefix(first, strings.TrimSpace(ocrLine)) {
		first, _, _ = strings.Cut(rest, "\n")
	}
	return first
}

func readTextVQA(l *loader, r row) error {
	if !r.has("question") {
		return l.add(r, item{join: textVQAKey(r.id(), askedInTextVQA(r.text("text"))), prompt: r.text("text")})
	}
	question := r.text("question")
	it := item{id: r.id(), stem: capitalize(question), image: r.ident("image_id"), answers: r.annotators("answers", "answer")}
	if it.image != "" {
		it.join = textVQAKey(it.image, question)
	}
	if r.has("ocr_tokens") {
		it.prompt = shortPrompt(it.stem + "\n" + ocrLine + strings.Join(r.texts("ocr_tokens"), ", "))
	}
	return l.add(r, it)
}

func askWithoutOCR(l *loader) {
	lacking := false
	for _, it := range l.items {
		if it.prompt == "" {
			it.prompt, lacking = shortPrompt(it.stem), true
		}
	}
	if lacking && !l.answered {
		l.note("the references have no OCR tokens, so a run on them leaves out that line of LLaVA-1.5's prompt")
	}
}
