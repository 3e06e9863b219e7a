package eval

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestGroundTruthReachesTheCeilingAndAConstantDoesNot(t *testing.T) {
	enterSets(t)
	for _, name := range Names() {
		set, ceiling := loadSet(t, name, Source{}), 100.0
		if name == "mme" {
			ceiling = 2 * 200 // for its two tasks of perception
		}
		ideal := idealAnswers(set)
		result := scoreOf(t, set, ideal...)
		if result.Score != ceiling || len(result.Unparsed) > 0 {
			t.Errorf("ground truth got %v", result)
		}

		constant := slices.Repeat(ideal[:1], len(ideal))
		for i := range constant {
			constant[i].ID = ideal[i].ID
		}
		result = scoreOf(t, set, constant...)
		var stored Result
		testkit.Check(json.Unmarshal(testkit.Must(json.Marshal(result)), &stored))
		if result.Score >= ceiling {
			t.Errorf("a constant got %v", result)
		}
		testkit.Near(t, name+" from its stored verdicts, twice", []float64{set.Headline(slices.Repeat(stored.Verdicts, 2))}, []float64{result.Score}, 1e-9)
	}
}

func TestFirstQuestionsHaveTheirPromptsAndImages(t *testing.T) {
	enterSets(t)
	for name, want := range map[string]string{
		"vqav2":     "Is it red?\nAnswer the question using a single word or phrase.",
		"gqa":       "Is it wet?" + askShort,
		"textvqa":   "What brand?\nReference OCR token: JOE, 1000" + askShort,
		"scienceqa": "Context: Look closely.\nWhich floats?\nA. rock\nB. cork\nAnswer with the option's letter from the given choices directly.",
		"pope":      "Is there a cup?" + askShort,
		"mme":       "Is it a vase?" + askShort,
		"seed":      "Where is it?\nA. Park\nB. None\nC. Shop\nD. Sea" + askLetter,
		"refcoco":   "Please segment the dog in this image.",
		"reasonseg": "What would you drink from? Please output a segmentation mask.",
		"vstar":     "What colour is the cap?\nA. ",
		"dataset":   "How many?",
	} {
		set := loadSet(t, name, Source{})
		q := set.Questions[0]
		if got := q.Messages[0].Text(); !strings.HasPrefix(got, want) || chat.CountImages(q.Messages) != 1 || set.CheckAskable() != nil {
			t.Errorf("%s asks %q", name, got)
		}
		if data, err := q.Images[0].Read(); len(data) == 0 || q.Segments != set.Segments {
			t.Errorf("%s: segments is %v, and its image gave %v", name, q.Segments, err)
		}
	}
}

func TestEachQuestionCountsOnce(t *testing.T) {
	enterSets(t)
	result := scoreOf(t, loadSet(t, "mme", Source{}),
		Prediction{ID: "artwork/7/1", Answer: "no"}, Prediction{ID: "artwork/7/1", Answer: "yes"},
		Prediction{ID: "artwork/7/2", Answer: "no", Error: "too long"}, Prediction{ID: "OCR/0001/1", Answer: "maybe"}, Prediction{ID: "OCR/9/1"})
	expectScores(t, result, 50, 1, 0, 0, 0, 0, 0, 0, 0)
	for _, line := range []string{
		"5 missing, counted as wrong: OCR/0001/2, ", "1 failed, counted as wrong: artwork/7/2", "1 unparsed, counted as wrong: OCR/0001/1",
		"1 repeated, counted once: artwork/7/1", "1 unknown, left out: OCR/9/1",
	} {
		if !strings.Contains(result.String(), line) {
			t.Errorf("no %q in %v", line, result)
		}
	}
}

func TestSubmissionsReadBack(t *testing.T) {
	enterSets(t)
	for _, name := range []string{"vqav2", "gqa", "textvqa", "seed", "mme"} {
		set := loadSet(t, name, Source{})
		given := idealAnswers(set)
		given[0].Answer = "two\tlines\nof text"
		written := "out/" + name + "/" + testkit.Must(set.WriteSubmission("out/"+name, given))
		got, want := scoreOf(t, set, testkit.Must(set.ReadPredictions(t.Context(), written))...), scoreOf(t, set, given...)
		if got.Score != want.Score || got.Score == 0 || len(got.Missing) > 0 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if got, want := contentOf("out/mme/submission/artwork.txt"),
		"7\tIs it a vase? Please answer yes or no.\tYes\ttwo lines of text\n7\tIs it a fresco? Please answer yes or no.\tNo\tno\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestVQATestDevSubmitsEveryTestQuestion(t *testing.T) {
	enterSets(t)
	set := loadSet(t, "vqav2", Source{Split: "test-dev"})
	answers := []Prediction{{ID: "11", Answer: "A Dog."}}
	var got []map[string]any
	testkit.Check(json.Unmarshal([]byte(contentOf(testkit.Must(set.WriteSubmission(".", answers)))), &got))
	if diff := cmp.Diff([]map[string]any{{"question_id": 11.0, "answer": "dog"}, {"question_id": 12.0, "answer": ""}}, got); diff != "" {
		t.Error(diff)
	}
	if key := set.Questions[0].Images[0].Key; set.Labelled || key != "COCO_test2015_000000000005.jpg" {
		t.Errorf("labelled is %v, and the image is %s", set.Labelled, key)
	}
	alone := put("alone/test-dev.json", contentOf("vqav2/v2_OpenEnded_mscoco_test-dev2015_questions.json"))
	_, err := loadSet(t, "vqav2", within(alone)).WriteSubmission(".", answers)
	testkit.Mentions(t, err, "every test question", alone)
}
