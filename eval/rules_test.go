package eval

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestReadingAnswers(t *testing.T) {
	options := []string{"red", "dark red", "", "blue"}
	for name, test := range map[string]struct {
		read  func(string) string
		cases map[string]string
	}{
		"vqav2": {normalizeVQA, map[string]string{
			"The TWO dogs.": "2 dogs", "none": "0", "t-shirt": "t shirt", "t-shirt - red": "tshirt red", "1,000-ish": "1000ish", "3.5 ft.": "3.5 ft",
			"10:30": "10:30", "dont": "don't", "couldnt've": "couldn't've", "couldntve": "couldntve", "im": "im", "somebody'd": "somebodyd", "a\tb": "b",
			strings.Repeat(".", 34): "..",
		}},
		"textvqa":   {normalizeTextVQA, map[string]string{"Joe's?": "joe 's", "a,b": "ab", "1,000-ish": "1000 ish"}},
		"gqa":       {gqaAnswer, map[string]string{"The Man..": "the man", "man!": "man!"}},
		"pope":      {parsePOPE, map[string]string{"No, sir": "no", "It is not.": "no", "": "yes", "NO": "yes", "It isn't": "yes", "Hm. No": "yes", "No\n": "yes"}},
		"mme":       {parseMME, map[string]string{"YES.": "yes", " yes": "yes", "  yes": "", "None": "no", "éé no": "", "ééno": "no", "y": ""}},
		"scienceqa": {parseScienceQA, map[string]string{"B": "B", "B. cork": "B", "B.": "", "F": "", "So. The answer is B.": "B", "The answer is B": "", "The answer is A. The answer is B.": ""}},
		"seed":      {bareLetter, map[string]string{"A": "A", "A.": "", "a": ""}},
		"matcher": {func(answer string) string { return matchOption(answer, options) }, map[string]string{
			"(B) red": "B", "**D**.": "D", "It is Blue": "D", "A or B": "", "dark red": "", "C": "",
		}},
	} {
		for answer, want := range test.cases {
			if got := test.read(answer); got != want {
				t.Errorf("%s reads %q as %q, want %q", name, answer, got, want)
			}
		}
	}
}

func TestVQAScoresAResultsFileAsItStands(t *testing.T) {
	enterSets(t)
	set := loadSet(t, "vqav2", within("vqav2/v2_mscoco_val2014_annotations.json"))
	expectScores(t, scoreFile(t, set, "results.json", `[{"question_id": 1, "answer": "Yes"}, {"question_id": 2, "answer": "Two!"}]`), 20, 0, 0.6, 0)
	expectScores(t, scoreFile(t, set, "llava.jsonl", `{"question_id": 1, "text": "Yes"}`, `{"question_id": 2, "text": "three"}`), 190.0/3, 1, 0.9, 0)
	expectScores(t, scoreFile(t, set, "ours.jsonl", `{"id": "1", "answer": "Yes"}`, `{"id": 2, "answer": 1}`), 130.0/3, 1, 0.3, 0)
	testkit.Check(set.CheckAskable())
}

func TestTextVQAJoinsLLaVAOnImageAndQuestion(t *testing.T) {
	enterSets(t)
	for _, reference := range []string{"textvqa/TextVQA_0.5.1_val.json", "textvqa/llava_textvqa_val_v051_ocr.jsonl"} {
		set := loadSet(t, "textvqa", within(reference))
		expectScores(t, scoreFile(t, set, "answers.jsonl",
			`{"question_id": "00ab", "prompt": "Reference OCR token: \nWhat price?\nShort.", "text": "5"}`,
			`{"question_id": "00ab", "prompt": "What brand?\nShort.", "text": "JOE'S"}`), 80, 1, 0.6)
		if q := set.Questions[1]; q.ID != "2" || !strings.Contains(q.Messages[0].Text(), ocrLine) {
			t.Errorf("%s gave %+v", reference, q)
		}
	}
}

func TestScienceQACountsImageQuestionsThoughTheyAreMissing(t *testing.T) {
	enterSets(t)
	result := scoreOf(t, loadSet(t, "scienceqa", Source{}), Prediction{ID: "1", Answer: "B"}, Prediction{ID: "2", Answer: "A"})
	expectScores(t, result, 50, 1, 1, 0)
	testkit.Near(t, "all", []float64{partOf(result, "all")}, []float64{200.0 / 3}, 1e-9)

	set := loadSet(t, "scienceqa", within(put("llava/llava_test_CQM-A.json",
		`[{"id": "1", "image": "1/image.png", "conversations": [{"value": "<image>\nWhich?\nA. x\nB. y"}, {"value": "B"}]}]`)))
	if q := set.Questions[0]; q.Stem != "Which?" || !slices.Equal(q.Options, []string{"x", "y"}) || q.Replies[1] != set.Ideal(0).Answer {
		t.Errorf("got %+v", q)
	}
}

func TestOnlySheetsGoByTheOptionMatcher(t *testing.T) {
	enterSets(t)
	set := loadSet(t, "seed", Source{Split: "image"})
	llava, sheet := scoreFile(t, set, "a.jsonl", `{"question_id": 1, "text": "A."}`), scoreFile(t, set, "a.tsv", "index\tprediction", "1\tA.")
	if llava.Score != 0 || !strings.Contains(llava.Notes[0], "1 of the unparsed") || sheet.Score != 100 || !strings.Contains(sheet.Notes[0], "VLMEvalKit's sheet") {
		t.Errorf("got %v and %v", llava, sheet)
	}
}

func TestGeneratedAnswersAreNotOfficialWhereTheToolRanks(t *testing.T) {
	enterSets(t)
	for _, name := range []string{"seed", "vstar", "scienceqa"} {
		set := loadSet(t, name, Source{})
		for line, generated := range map[string]bool{
			`{"id": %q, "answer": "A", "generated_tokens": 0}`: false,
			`{"question_id": %q, "prediction": "A"}`:           false,
			`{"id": %q, "answer": "A", "generated_tokens": 2}`: true,
			`{"question_id": %q, "text": "A"}`:                 true,
		} {
			if result := scoreFile(t, set, "a.jsonl", fmt.Sprintf(line, set.Questions[0].ID)); result.Official == (generated && name != "scienceqa") {
				t.Errorf("%s gives %v", line, result)
			}
		}
	}
}

func TestPOPEAveragesTheSamplings(t *testing.T) {
	enterSets(t)
	llava := []string{
		`{"question_id": 1, "text": "Yes"}`, `{"question_id": 2, "text": "No"}`,
		`{"question_id": 10000001, "text": "Yes"}`, `{"question_id": 10000002, "text": "Yes"}`,
	}
	all, random := loadSet(t, "pope", within("pope/coco")), loadSet(t, "pope", within("pope/coco/coco_pope_random.json"))
	expectScores(t, scoreFile(t, all, "a.jsonl", llava...), 75, 1, 1, 1, 0, 0)
	expectScores(t, scoreFile(t, random, "a.jsonl", llava...), 50, 1, 0, 0)
	expectScores(t, scoreFile(t, random, "a.jsonl", llava[:2]...), 200.0/3, 1, 1, 0)

	official := []string{`{"question": "Is there a cup?", "answer": "yes"}`, `{"question": "Is there a cow?", "answer": "no"}`}
	expectScores(t, scoreFile(t, random, "a.json", official...), 200.0/3, 1, 1, 0)
	result := scoreFile(t, all, "a_random.json", official...)
	expectScores(t, result, 100.0/3, 0, 0, 1, 1, 0)
	if !slices.Contains(result.Notes, otherPOPERelease) {
		t.Errorf("the cow passed unnoticed: %v", result)
	}
}

func TestMMEPairsQuestionsByTheirText(t *testing.T) {
	enterSets(t)
	line := func(image, question, answer string) string {
		return fmt.Sprintf(`{"question_id": %q, "prompt": %q, "text": %q}`, image, question+askShort, answer)
	}
	result := scoreFile(t, loadSet(t, "mme", Source{}), "a.jsonl",
		line("OCR/0001.jpg", `Is it "ink"?`, "No"), line("OCR/0002.jpg", `Is it "bar"?`, "Yes"), line("OCR/0001.jpg", `Is it "inn"?`, "Yes"),
		line("artwork/images/7.jpg", "Is it a vase?", "Yes"), line("code_reasoning/0001.png", "Is it Go?", "Yes"))
	expectScores(t, result, 50+75+50, 1, 0, 1, 1, 1, 0, 1, 0)
	if partOf(result, "cognition") != 50 {
		t.Error(result)
	}
}

func TestVStarShufflesItsOptionsTheSameWayEachTime(t *testing.T) {
	t.Chdir(t.TempDir())
	for i := range 200 {
		put(fmt.Sprintf("vstar/direct_attributes/sa_%d.json", i), `{"question": "Which?", "options": ["right", "b", "c", "d"]}`)
	}
	set, again, counts := loadSet(t, "vstar", Source{}), loadSet(t, "vstar", within("vstar/direct_attributes")), map[string]int{}
	for i, q := range set.Questions {
		right := set.Ideal(i).Answer
		if counts[right]++; q.Options[slices.Index(q.Replies, right)] != "right" || again.Ideal(i).Answer != right {
			t.Fatalf("%s is not right in %+v", right, q)
		}
	}
	if min(counts["A"], counts["B"], counts["C"], counts["D"]) < 30 {
		t.Error(counts)
	}
}

func TestDatasetRowsAreScoredByTheirKind(t *testing.T) {
	enterSets(t)
	set := loadSet(t, "dataset", Source{})
	result := scoreOf(t, set,
		Prediction{ID: "text", Answer: "2 cups"}, Prediction{ID: "refusal", Answer: protocol.RefusalOpening},
		Prediction{ID: "boxes", Answer: "[0, 0.1, 0, 0.5]", Frame: &geom.Box{X1: 2, Y1: 1}}, Prediction{ID: "none", Answer: "hm"},
		Prediction{ID: "mask", Mask: columns(0, 4)})
	expectScores(t, result, 55, 1, 1, 0.5, 0, 0.25)
	var parts []float64
	for _, name := range []string{"exact text", "refusal precision", "refusal recall", "boxes", "mask cIoU"} {
		parts = append(parts, partOf(result, name))
	}
	testkit.Near(t, "parts", parts, []float64{0, 100, 100, 25, 25}, 1e-9)
	if !set.Questions[4].Segments || len(set.Questions[4].Messages) != 1 {
		t.Errorf("got %+v", set.Questions[4])
	}
}
