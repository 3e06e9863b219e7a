package source

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestVQAv2(t *testing.T) {
	votes := strings.Repeat(`{"answer": "crimson"}, {"answer": "red"}, `, 3) + `{"answer": "red"}, {"answer": "rose"}, {"answer": "rose"}`
	annotations := `{"annotations": [{"question_id": 2, "answers": [{"answer": "1"}, {"answer": "2"}, {"answer": "2"}]},
		{"question_id": "1", "multiple_choice_answer": "pink", "answers": [` + votes + `]}, {"question_id": 2, "multiple_choice_answer": "3"}]}`
	questions := `{"info": {"questions": 0}, "questions": [{"question_id": 1, "image_id": 42, "question": "Colour?"},
		{"question_id": 3, "image_id": 7, "question": "Unanswered?"}, {"question_id": 2.0, "image_id": "042", "question": "How many?"},
		{"question_id": 2, "image_id": "a.jpg", "question": "How many?"}], "data_type": "mscoco"}`
	want := []Image{{ImageFile: ImageFile{Name: "000000000042.jpg"}, Queries: []Query{
		{Text: "Colour?", Answer: "pink", Accepted: []string{"pink", "crimson", "red"}},
		{Text: "How many?", Answer: "2", Accepted: []string{"2"}},
	}}}
	for _, test := range []struct{ questions, annotations, with string }{
		{"v2_OpenEnded_mscoco_val2014_questions.json", "v2_mscoco_val2014_annotations.json", ""},
		{"q.json", "annotations.json", ""},
		{"q.json", "a.json", "a.json"},
	} {
		t.Chdir(scatter(t, map[string]string{test.questions: questions, test.annotations: annotations}))
		expectGathered(t, Spec{Format: "vqav2", Path: test.questions, With: test.with}, want,
			"annotations[2] (id 2): repeated id", "questions[1] (id 3): malformed record", "questions[3] (id 2): malformed record")
	}
	expectUnusable(t, Spec{Format: "vqav2", Path: "q.json"}, "q.json", "with=FILE")
	expectUnusable(t, Spec{Format: "vqav2", Path: "a.json", With: "q.json"}, "q.json", `no "annotations"`)
}

func TestRealVQAv2(t *testing.T) {
	for folder, want := range map[string][4]int{".": {95, 0, 148, 0}, "official_wrapper": {1, 0, 3, 0}} {
		path := filepath.Join(testkit.RealData(t, "sources", "vqav2"), folder, "questions.json")
		if got := tally(t, Spec{Format: "vqav2", Path: path}); got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}
