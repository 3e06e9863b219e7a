//go:build cgo

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// answers returns those in a run's folder, by id.
func (w workplace) answers(run string) map[string]string {
	w.Helper()
	byID := map[string]string{}
	for _, file := range testkit.Must(filepath.Glob(filepath.Join(w.dir, run, eval.PredictionFiles))) {
		for line := range bytes.Lines(testkit.Must(os.ReadFile(file))) {
			var p eval.Prediction
			testkit.Check(json.Unmarshal(line, &p))
			if _, again := byID[p.ID]; again {
				w.Errorf("%s answers %s twice", run, p.ID)
			}
			byID[p.ID] = p.Answer
		}
	}
	return byID
}

func TestAnswersDoNotDependOnBatchesShardsOrAResume(t *testing.T) {
	t.Parallel()
	w := workplace{t, t.TempDir()}
	var questions bytes.Buffer
	for i := range 12 {
		fmt.Fprintf(&questions, `{"question_id": %d, "image": "%s.png", "text": "Is there a %s?", "label": "no"}`+"\n",
			i, []string{"wide", "tall", "square"}[i%3], []string{"cat", "small red cup", "tree by the house", "dog"}[i%4])
	}
	testkit.Check(os.WriteFile(filepath.Join(w.dir, "pope.json"), questions.Bytes(), 0o600))
	answer := func(out string, flags ...string) map[string]string {
		w.fovea(append([]string{
			"eval", "run", "pope", "--model", fixture.Model("llava"), "--references", "pope.json", "--images", fixture.Parity(), "--max-tokens", "6", "--out", out,
		}, flags...)...)
		return w.answers(out)
	}
	want := answer("alone", "--batch-size", "1")
	if len(want) != 12 || len(slices.Compact(slices.Sorted(maps.Values(want)))) < 3 {
		t.Fatalf("want 12 answers that differ, got %q", want)
	}
	check := func(what string, got map[string]string) {
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	check("in one batch", answer("together"))
	check("on two devices", answer("devices", "--device", "cpu,cpu", "--batch-size", "5"))
	if part := answer("shards", "--shard", "1/2"); len(part) != 4 {
		t.Errorf("the second of two shards has %d answers, want those of one image", len(part))
	}
	check("in shards", answer("shards", "--shard", "0/2"))

	file := filepath.Join(w.dir, "together", "predictions.jsonl")
	whole := testkit.Must(os.ReadFile(file))
	testkit.Check(os.Truncate(file, int64(bytes.LastIndexByte(whole[:len(whole)/2], '\n')+10)))
	check("after a kill in mid-line", answer("together"))
	for _, run := range []string{"together", "shards"} {
		if _, err := os.Stat(filepath.Join(w.dir, run, eval.ScoreFile)); err != nil {
			t.Error(err)
		}
	}
}
