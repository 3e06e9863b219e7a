package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func scoreByCommand(t *testing.T, arguments ...string) eval.Result {
	t.Helper()
	result, err := tryToScore(t, arguments...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func tryToScore(t *testing.T, arguments ...string) (result eval.Result, err error) {
	var out bytes.Buffer
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(append([]string{"eval", "score", "--json"}, arguments...))
	if err = root.ExecuteContext(t.Context()); err == nil {
		err = json.Unmarshal(out.Bytes(), &result)
	}
	return result, err
}

// expectedFigure reads a number of the current folder's expected.json, by a path such as 0/computed/accuracy.
func expectedFigure(path string) float64 {
	var value any
	testkit.Check(jsonfile.Read("expected.json", &value))
	for step := range strings.SplitSeq("sets/"+path, "/") {
		if list, isList := value.([]any); isList {
			value = list[step[0]-'0']
		} else {
			value = value.(map[string]any)[step]
		}
	}
	text := strings.TrimSuffix(fmt.Sprint(value), "%") // it may be a string, such as 259/3040=8.52%
	return testkit.Must(strconv.ParseFloat(text[strings.Index(text, "=")+1:], 64))
}

func TestRealPredictionsOnFASTsBenchmarks(t *testing.T) {
	const llava, exact, rounded = "llava-v1.5-13b.jsonl.gz", 1e-9, 0.005
	for _, test := range []struct {
		benchmark, predictions string
		references             string // each in turn
		figure                 string
		scale, tolerance       float64
	}{
		{"vqav2", "SYNTHETIC_results.json.gz", "annotations.json.gz questions.json.gz .", "0/computed/overall", 1, rounded},
		{"gqa", llava, "testdev_lxmert_layout.json.gz llava_gqa_testdev_balanced.jsonl.gz .", "0/computed/accuracy", 1, exact},
		{"gqa", llava, "testdev_balanced_questions_subset1944.json.gz", "1/computed/accuracy", 1, rounded},
		{"textvqa", llava, "TextVQA_0.5.1_val_rebuilt.json.gz llava_textvqa_val_v051_ocr.jsonl.gz .", "0/computed/accuracy", 1, exact},
		{"textvqa", "vila_8b_TextVQA_VAL.tsv.gz", " .", "1/computed/accuracy", 1, exact},
		{"scienceqa", llava, "problems_test_rebuilt.json.gz llava_test_CQM-A.json.gz .", "0/computed/img_accuracy", 1, exact},
		{"scienceqa", "vila_8b_ScienceQA_TEST.tsv.gz", "", "1/published/0/Overall", 100, exact},
		{"pope", llava, "coco llava_pope_test.jsonl.gz .", "0/computed/mean_f1", 100, exact},
		{"pope", llava, "coco/coco_pope_random.json.gz", "0/computed/random/F1 score", 100, exact},
		{"pope", "vila_8b_POPE.tsv.gz", "", "1/computed/mean_f1", 100, exact},
		{"mme", "LaVIN", " LaVIN vila_8b_MME.tsv.gz", "0/computed/perception", 1, exact},
		{"mme", "vila_8b_MME.tsv.gz", " LaVIN", "1/computed/perception", 1, exact},
		{"seed", llava, "vila_8b_SEEDBench_IMG.tsv.gz .", "0/computed/Total accuracy", 1, rounded},
		{"seed", "vila_8b_SEEDBench_IMG.tsv.gz", "", "1/published/0/Overall", 100, exact},
	} {
		t.Chdir(testkit.RealData(t, "benchmarks", strings.Replace(test.benchmark, "seed", "seedbench", 1)))
		for reference := range strings.SplitSeq(test.references, " ") {
			arguments := []string{test.benchmark, "--predictions", test.predictions}
			if reference != "" {
				arguments = append(arguments, "--references", reference)
			}
			got := scoreByCommand(t, arguments...).Score
			testkit.Near(t, fmt.Sprint(arguments), []float64{got}, []float64{test.scale * expectedFigure(test.figure)}, test.tolerance)
		}
	}
}

func TestRealVQAVerdictsMatchTheOfficialScorer(t *testing.T) {
	t.Chdir(testkit.RealData(t, "benchmarks", "vqav2"))
	var official map[string]float64
	compressed := testkit.Must(os.ReadFile("SYNTHETIC_per_question.json.gz"))
	testkit.Check(json.NewDecoder(testkit.Must(gzip.NewReader(bytes.NewReader(compressed)))).Decode(&official))
	var got, want []float64
	for _, v := range scoreByCommand(t, "vqav2", "--predictions", "SYNTHETIC_results.json.gz", "--references", ".", "--verdicts").Verdicts {
		got, want = append(got, 100*v.Score), append(want, official[v.ID])
	}
	testkit.Near(t, "verdicts", got, want, 1e-9)
}
