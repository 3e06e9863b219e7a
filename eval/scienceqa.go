package eval

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/internal/table"
)

var scienceQA = &Benchmark{
	Name: "scienceqa", Title: "ScienceQA", Metric: "accuracy on image questions", MaxTokens: 1024,
	layouts: [][]string{{"problems*.json", "llava_*_cqm-a.json"}, {"scienceqa-img/*.parquet"}},
	split:   "test", imageFolders: []string{"images/test", "test", "images/val", "val"},
	read: readScienceQA, stores: sheetColumns, parseLetter: parseScienceQA,
	headline: func(verdicts []Verdict) float64 { return meanScore(inGroup(verdicts, withImage)) },
}

const withImage = "image"

func readScienceQA(l *loader, r row) error {
	it := item{id: r.id(), stem: r.text("question"), options: firstList(r.texts("choices"), r.lettered("")), answers: r.rightLetter("answer")}
	if hint := r.text("hint"); hint != "" && it.stem != "" {
		it.stem = "Context: " + hint + "\n" + it.stem
	}
	if turns := r.rows("conversations"); len(turns) == 2 {
		it.stem, it.options = splitOptions(strings.TrimSpace(strings.ReplaceAll(turns[0].text("value"), "<image>", "")), "%s. ")
		it.answers = turns[1].rightLetter("value")
	}
	if table.IsParquetName(r.file) { // Hugging Face's table has no ids
		it.id = cmp.Or(it.id, strconv.Itoa(len(l.items)+1))
	}
	if name := r.text("image"); r.key != "" && name != "" {
		it.image = r.key + "/" + name
	}
	it.prompt, it.groups = letterPrompt(it.stem, it.options), []string{"all", "text"}
	if r.has("image") || r.has(sheetColumns...) { // VLMEvalKit has only the image questions
		it.groups[1] = withImage
	}
	return l.add(r, it)
}

var statedAnswer = regexp.MustCompile(`The answer is ([A-Z]).`)

// parseScienceQA is LLaVA's parser. It takes "B" and "B. text", but not "B.".
func parseScienceQA(answer string) string {
	start, _, _ := strings.Cut(answer, ". ")
	if stated := statedAnswer.FindAllStringSubmatch(answer, 2); bareLetter(start) == "" && len(stated) == 1 {
		return stated[0][1]
	}
	return bareLetter(start)
}
