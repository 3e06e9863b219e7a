package eval

import "fmt"

var seed = &Benchmark{
	Name: "seed", Title: "SEED-Bench", Metric: "accuracy", MaxTokens: 128, Ranks: true,
	layouts:      [][]string{{"seed-bench.json"}, {"llava-seed-bench.jsonl"}},
	imageFolders: []string{"SEED-Bench-image", "SEED-Bench-video-image"},
	read:         readSEED, complete: keepMiddleFrames,
	stores: generatedColumns, parseLetter: bareLetter,
	submit: func(dir string, attempts []attempt) (string, error) {
		return submitLines(dir, attempts, func(a attempt) map[string]any { return map[string]any{"question_id": a.id, "prediction": a.Answer} })
	},
}

// seedTypes are the kinds of question, by their ids.
var seedTypes = map[int]string{
	1: "Scene Understanding", 2: "Instance Identity", 3: "Instance Attributes", 4: "Instance Location",
	5: "Instances Counting", 6: "Spatial Relation", 7: "Instance Interaction", 8: "Visual Reasoning",
	9: "Text Understanding", 10: "Action Recognition", 11: "Action Prediction", 12: "Procedure Understanding",
}

// readSEED takes a question's medium, image or video, as its split.
func readSEED(l *loader, r row) error {
	it := item{
		id: r.id(), stem: r.text("question"), options: firstList(r.lettered("choice_"), r.lettered("")), answers: r.rightLetter("answer"),
		image: r.text("data_id"), split: r.word("data_type"),
	}
	if kind, known := r.integer("question_type_id"); known {
		it.groups = append(nonBlank(it.split), nonBlank(seedTypes[kind])...)
		if it.split == "video" { // as LLaVA names the frames that it extracts
			it.image = fmt.Sprintf("%d_%s.png", kind, it.id)
		}
	} else if r.has(sheetColumns...) {
		it.groups, it.split = r.label("category"), "image"
	}
	if r.has("text") {
		it.stem, it.options = splitOptions(r.text("text"), "%s. ")
	}
	it.prompt = letterPrompt(it.stem, it.options)
	return l.add(r, it)
}

func keepMiddleFrames(l *loader) {
	for _, it := range l.items {
		if middle := len(it.pictures) / 2; middle > 0 {
			it.pictures = it.pictures[middle : middle+1]
		}
	}
}
