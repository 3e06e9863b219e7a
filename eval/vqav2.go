package eval

import (
	"context"
	"fmt"
	"path/filepath"
)

var vqav2 = &Benchmark{
	Name: "vqav2", Title: "VQAv2", Metric: "accuracy", MaxTokens: 128,
	layouts: [][]string{{"*questions.json", "*annotations.json"}, {"llava_vqav2*.jsonl"}},
	split:   "val", imageFolders: []string{"test2015"},
	read: readVQA,
	adapt: func(_ *Set, r row, p *Prediction) {
		if r.has("question_id") && !r.has(replyColumns...) {
			p.Stored = asSubmitted
		}
	},
	grade: func(it *item, p Prediction) Verdict { return consensus(it.answers, vqaAnswer(p), vqaNormalizer(it)) },
	ideal: func(it *item) Prediction {
		_, commonest := tally(it.answers, vqaNormalizer(it))
		return Prediction{Answer: commonest, Stored: asSubmitted}
	},
	submit: submitVQA,
}

// asSubmitted marks an answer from a file in the official format, which is scored as it stands.
var asSubmitted = map[string]any{"submitted": true}

func readVQA(l *loader, r row) error {
	it := item{id: r.id(), prompt: shortPrompt(r.text("question", "text")), answers: r.annotators("answers"), groups: r.label("answer_type"), facts: r.file}
	if number, known := r.integer("image_id"); known {
		it.image = fmt.Sprintf("%012d.jpg", number) // any release of COCO's train and val photos is found by this
		if split := splitOf(r.file); split == "test" || split == "testdev" {
			it.image = "COCO_test2015_" + it.image
		}
	}
	return l.add(r, it)
}

// vqaAnswer is what the official scorer gets. LLaVA normalises a model's text first, or "Yes" would miss ten times "yes".
func vqaAnswer(p Prediction) string {
	if p.stored().has("submitted") {
		return p.Answer
	}
	return normalizeTextVQA(p.Answer)
}

// vqaNormalizer leaves answers nearly as they are when all the annotators agree.
func vqaNormalizer(it *item) func(string) string {
	if counts, _ := tally(it.answers, oneLine); len(counts) == 1 {
		return oneLine
	}
	return normalizeVQA
}

// submitVQA gives test-dev an empty answer for each other question of the test split, since the server wants all.
func submitVQA(dir string, attempts []attempt) (string, error) {
	if file := attempts[0].facts.(string); splitOf(file) == "testdev" {
		whole := glob(filepath.Dir(file), "*_test2015_questions.json", "*_test2015.jsonl")
		if len(whole) == 0 {
			return "", fmt.Errorf("a submission for test-dev lists every test question; put v2_OpenEnded_mscoco_test2015_questions.json beside %s", file)
		}
		asked := map[string]bool{}
		for _, a := range attempts {
			asked[a.id] = true
		}
		err := eachRow(context.Background(), whole[0], func(r row) error {
			if !asked[r.id()] {
				attempts = append(attempts, attempt{item: &item{id: r.id()}})
			}
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	return submitAnswers(dir, attempts, vqaAnswer)
}
