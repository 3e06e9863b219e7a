package eval

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

var pope = &Benchmark{
	Name: "pope", Title: "POPE", Metric: "mean F1", MaxTokens: 128,
	layouts:      [][]string{{"coco/*pope*.json", "*pope*.json", "llava_pope*.jsonl"}},
	imageFolders: []string{".."},
	read:         readPOPE, complete: allowPlainIDs, adapt: adaptPOPE,
	grade: func(it *item, p Prediction) Verdict {
		got := parsePOPE(p.Answer)
		return Verdict{Score: credit(got == it.answers[0]), Got: got}
	},
	headline: func(verdicts []Verdict) float64 {
		var sum float64
		parts := scoreGroups(verdicts, yesF1)
		for _, part := range parts {
			sum += part.Score
		}
		return sum / float64(max(len(parts), 1))
	},
	parts: func(verdicts []Verdict) []Part {
		return slices.Concat(named("%s F1", scoreGroups(verdicts, yesF1)), named("%s accuracy", meanOfGroups(verdicts)))
	},
}

// popeSamplings each number their questions from 1. LLaVA, and so we, set the ids of each popeIDStep above those before.
var popeSamplings = []string{"adversarial", "random", "popular"}

const popeIDStep = 10_000_000

// popeSampling returns the one that a row or its file names, if any.
func popeSampling(r row) string {
	name := cmp.Or(r.word("category"), strings.ToLower(filepath.Base(r.file)))
	if i := slices.IndexFunc(popeSamplings, func(sampling string) bool { return strings.Contains(name, sampling) }); i >= 0 {
		return popeSamplings[i]
	}
	return ""
}

func popeID(sampling, id string) string {
	if number, err := strconv.Atoi(id); err == nil && number < popeIDStep && sampling != "" {
		return strconv.Itoa(slices.Index(popeSamplings, sampling)*popeIDStep + number)
	}
	return id
}

func readPOPE(l *loader, r row) error {
	it := item{
		id: popeID(popeSampling(r), r.id()), stem: yesOrNoStem(r.text("question", "text")), image: r.text("image_source"),
		answers: nonBlank(r.word("label", "answer")), groups: []string{cmp.Or(popeSampling(r), "all")},
	}
	if r.has(sheetColumns...) { // VLMEvalKit lists a question once, with every sampling that has it
		it.id, it.groups = r.id(), strings.Split(cmp.Or(r.word("category"), "all"), ",")
	}
	if known := l.byID[it.id]; known != nil && known.stem != it.stem {
		return fmt.Errorf("it asks %q, but %s asks %q; the files are of different releases", it.stem, known.origin, known.stem)
	}
	it.prompt = shortPrompt(it.stem)
	return errors.Join(checkYesOrNo(it.answers), l.add(r, it))
}

// allowPlainIDs lets predictions for a single sampling have the ids of its file.
func allowPlainIDs(l *loader) {
	if slices.ContainsFunc(l.items, func(it *item) bool { return it.groups[0] != l.items[0].groups[0] }) {
		return
	}
	for _, it := range l.items {
		if number, err := strconv.Atoi(it.id); err == nil {
			it.aliases = []string{strconv.Itoa(number % popeIDStep)}
		}
	}
}

const otherPOPERelease = "some predictions answer other questions than the references ask under their ids; LLaVA uses an older release of POPE"

func adaptPOPE(s *Set, r row, p *Prediction) {
	sampling := popeSampling(r)
	switch {
	case r.has("id", "index") && !r.has("question_id"): // ours, or a sheet
		return
	case p.ID != "":
		p.ID = popeID(sampling, p.ID)
	case sampling == "" && r.number <= len(s.items): // the official format pairs lines by their order
		p.ID = s.items[r.number-1].id
	default:
		p.ID = popeID(sampling, strconv.Itoa(r.number))
	}
	i, known := s.places[p.ID]
	if asked := r.text("prompt", "question"); known && asked != "" && !strings.Contains(asked, s.items[i].stem) && !slices.Contains(s.notes, otherPOPERelease) {
		s.notes = append(s.notes, otherPOPERelease)
	}
}

// parsePOPE takes whatever does not deny in its first sentence as a yes: an empty answer and "NO" too.
func parsePOPE(answer string) string {
	sentence, _, _ := strings.Cut(answer, ".")
	for word := range strings.SplitSeq(strings.ReplaceAll(sentence, ",", ""), " ") {
		if word == "No" || word == "no" || word == "not" {
			return "no"
		}
	}
	return "yes"
}

func checkYesOrNo(answers []string) error {
	if len(answers) > 0 && answers[0] != "yes" && answers[0] != "no" {
		return fmt.Errorf("its label is %q, but must be yes or no", answers[0])
	}
	return nil
}

// yesF1 has yes as the positive class. Each wrong answer is a false positive or a false negative.
func yesF1(verdicts []Verdict) float64 {
	var found, wrong float64
	for i := range verdicts {
		found, wrong = found+verdicts[i].Score*credit(verdicts[i].Wanted == "yes"), wrong+1-verdicts[i].Score
	}
	return percent(2*found, 2*found+wrong)
}
