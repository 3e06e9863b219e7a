package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/textfile"
)

// scoreLine runs fovea eval score with some words.
func scoreLine(t *testing.T, line string) (eval.Result, error) {
	return tryToScore(t, strings.Fields("--verdicts "+line)...)
}

// valuesIn decodes every JSON value of a file.
func valuesIn[T any](t *testing.T, path string) (values []T) {
	testkit.Check(textfile.Read(t.Context(), path, func(text io.Reader) error {
		for decoder := json.NewDecoder(text); decoder.More(); {
			var value T
			testkit.Check(decoder.Decode(&value))
			values = append(values, value)
		}
		return nil
	}))
	return values
}

func TestRealPredictionsOfCoFFTsBenchmarksGetTheirFigures(t *testing.T) {
	const vet, chart = "llava-v1.5-13b", "-gemma3-27b-it-descriptive_val.json.gz"
	vetParts := map[string]string{"": "total", "rec": "rec", "ocr": "ocr", "know": "know", "gen": "gen", "spat": "spat", "math": "math"}
	chartParts := map[string]string{
		"": "Overall Score", "template: 14": "By Question/Q14", "skill: enumeration": "By Category/Enumeration", "skill: counting": "By Category/Counting",
		"skill: pattern recognition": "By Category/Pattern Recognition", "subplots: 2-4": "By Subplot/2-4 Subplots", "category: physics": "By Subject/Physics",
	}
	for _, c := range []struct {
		line, under string
		set         int
		parts       map[string]string // the headline is ""
		scale, last float64           // of the expected figures, and their last digit
	}{
		{"mathvista --predictions output_llava_llama_2_13b.json.gz", "published", 0, map[string]string{"": "accuracy"}, 1, 0},
		{"mathvision --predictions LLaVA-v1.5-7B.jsonl.gz --references .", "computed", 0, map[string]string{"": "all"}, 1, 0.01},
		{"mathvision --predictions Qwen-VL-Max-CoT.jsonl.gz --references test.jsonl.gz", "computed", 1, map[string]string{"": "all"}, 1, 0.01},
		{"m3cot --predictions llava-13b_cot.jsonl.gz", "computed", 0, map[string]string{"": "acc", "topic: algebra": "by_topic/mathematics/algebra/acc"}, 100, 0},
		{"mmstar --predictions llava_next_yi_34b_MMStar.tsv.gz", "computed", 0, map[string]string{"": "final score", "math": "math", "math: geometry": "math(geometry)"}, 100, 0},
		{"mmvet --references . --predictions " + vet + ".json --grades " + vet + "_gpt-4-grade-1runs.json", "published", 0, vetParts, 1, 0.1},
		{"mmvet --references mm-vet.json --predictions " + vet + "_gpt-4-grade-3runs.json", "published", 1, vetParts, 1, 0.1},
		{"charxiv --references . --predictions gen" + chart + " --grades scores" + chart, "published", 0, chartParts, 1, 0.01},
		{"charxiv --references descriptive_val.json.gz --predictions scores" + chart, "published", 0, chartParts, 1, 0.01},
		{"seekworld --predictions lmm-r1-seekworld_RL_eval_system_result.json.gz", "published", 0, map[string]string{"": "accuracy"}, 100, 0},
		{"seekworld --predictions qwen7b_eval_results.json.gz", "published", 1, map[string]string{"": "accuracy"}, 100, 0},
		{"seekworld --predictions lmm-r1-seekworld_RL_eval_system_result.json.gz", "computed", 0, map[string]string{"training reward": "training_reward_correct"}, 100.0 / 378, 0},
	} {
		name := strings.Fields(c.line)[0]
		t.Run(name, func(t *testing.T) {
			t.Chdir(testkit.RealData(t, "benchmarks", name))
			result := testkit.Must(scoreLine(t, c.line))
			got := map[string]float64{"": result.Score}
			for _, part := range result.Parts {
				got[part.Name] = part.Score
			}
			for part, path := range c.parts {
				if want := c.scale * expectedFigure(fmt.Sprint(c.set, "/", c.under, "/", path)); math.Abs(got[part]-want) > c.last/2+1e-9 {
					t.Errorf("%s: part %q is %v, want %v", c.line, part, got[part], want)
				}
			}
			if !result.Official || result.Missing != nil {
				t.Error(result)
			}
		})
	}
}

func TestRealM3CoTPredictionsGetTheLeaderboardsFigureWithOneLabelChanged(t *testing.T) {
	relabelled := filepath.Join(t.TempDir(), "test.jsonl")
	t.Chdir(testkit.RealData(t, "benchmarks", "m3cot"))
	const predictions = "llava-13b_cot.jsonl.gz"
	rows := valuesIn[map[string]any](t, predictions)
	for _, row := range rows {
		if row["id"] == "social-commonsense-1274" {
			row["answer"] = "A"
		}
	}
	testkit.Check(jsonfile.Write(relabelled, rows))
	got := scoreByCommand(t, "m3cot", "--predictions", predictions, "--references", relabelled).Score
	testkit.Near(t, "accuracy", []float64{got}, []float64{expectedFigure("0/published/Total")}, 0.005)
}

func TestRealVerdictsOfTheMathBenchmarksAgreeRowByRow(t *testing.T) {
	t.Chdir(testkit.RealData(t, "benchmarks"))
	const vista = "mathvista/output_llava_llama_2_13b.json.gz"
	stored := valuesIn[map[string]struct {
		Prediction string
		Right      bool `json:"true_false"`
	}](t, vista)[0]
	for _, v := range testkit.Must(scoreLine(t, "mathvista --references mathvista --predictions "+vista)).Verdicts {
		// The script of that time stored no prediction for a fraction, where today's truncates it.
		if want := stored[v.ID]; v.Got != want.Prediction && want.Prediction != "" || (v.Score == 1) != want.Right {
			t.Errorf("MathVista: got %+v, want %+v", v, want)
		}
	}
	for _, path := range []string{"mathvision/LLaVA-v1.5-7B.jsonl.gz", "mathvision/Qwen-VL-Max-CoT.jsonl.gz"} {
		verdicts := testkit.Must(scoreLine(t, "mathvision --references mathvision --predictions "+path)).Verdicts
		for i, want := range valuesIn[map[string]any](t, path) {
			// The official script no longer gives the extraction that is stored for 1787.
			if v := verdicts[i]; v.ID != want["id"] || (v.Score == 1) != want["correct"] || v.Got != want["model_answer"] && v.ID != "1787" {
				t.Errorf("%s: got %+v, want %v", path, v, want)
			}
		}
	}
}

func TestAJudgesFailuresAreRetriedAndItsVerdictsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("FOVEA_JUDGE_KEY", "sesame")
	for name, text := range map[string]string{
		"mm-vet.json":  `{"v1_0": {"question": "First?", "answer": "a"}, "v1_1": {"question": "Second?", "answer": "b"}}`,
		"answers.json": `{"question_id": 0, "text": "x"} {"question_id": 1, "text": "y"}`,
		"grades.json":  `{"v1_0": {"score": [0, 0.4]}}`,
		"stale.json":   `{"v1_0": {"score": 1, "prediction": "z"}}`,
	} {
		testkit.Check(os.WriteFile(name, []byte(text), 0o666))
	}
	var mu sync.Mutex
	var second []string // the replies to the second question, of which the last repeats
	var asked int
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		asked++
		reply := "1.0"
		if bytes.Contains(testkit.Must(io.ReadAll(r.Body)), []byte("Second?")) {
			reply, second = second[0], second[min(1, len(second)-1):]
		}
		if reply == "refuse" || r.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}, "finish_reason": "stop"}]}`, reply)
	}))
	defer server.Close()

	const line = "mmvet --references . --predictions answers.json --requests 1 "
	judged := "--judge mock --judge-url " + server.URL
	for _, step := range []struct {
		flags   string
		replies []string
		asked   int
		score   float64
		fault   string
	}{
		{judged, []string{"refuse"}, 2, 0, "the judge failed on question v1_1"},
		{judged, []string{"7", "Maybe"}, 4, 0, `question v1_1: the reply holds no verdict: "Maybe"`},
		{judged, []string{"Maybe", "0.5"}, 2, 75, ""},
		{judged, []string{"refuse"}, 0, 75, ""},
		{judged + " --grades grades.json", nil, 0, 35, ""},
		{"--judge other --judge-url " + server.URL, []string{"0"}, 2, 50, ""},
		{"--grades grades.json", nil, 0, 0, "need a judge: 1 of them, such as v1_1"},
		{"--grades stale.json", nil, 0, 0, "another answer to question v1_0"},
		{"--judge mock", nil, 0, 0, "--judge needs --judge-url"},
		{"--judge-prompt mine.txt", nil, 0, 0, "need --judge"},
	} {
		mu.Lock()
		second, asked = step.replies, 0
		mu.Unlock()
		result, err := scoreLine(t, line+step.flags)
		if step.fault != "" {
			testkit.Mentions(t, err, step.fault)
		}
		if asked != step.asked || result.Score != step.score {
			t.Errorf("%+v: %d requests gave %v: %v", step, asked, result.Score, err)
		}
	}
}
