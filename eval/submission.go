package eval

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
)

// WriteSubmission writes what the benchmark's server or official scorer takes into a folder, and returns its name there.
// That is empty if the benchmark has none. A question with no prediction gets an empty answer.
func (s *Set) WriteSubmission(dir string, predictions []Prediction) (string, error) {
	if s.submit == nil {
		return "", nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	return s.submit(dir, s.match(predictions, new(Result)))
}

// submissionFile is the name of a submission that is one JSON value.
const submissionFile = "submission.json"

// submitList writes a submission with one object for each attempt.
func submitList(dir string, attempts []attempt, entry func(attempt) map[string]any) (string, error) {
	entries := make([]map[string]any, len(attempts))
	for i, a := range attempts {
		entries[i] = entry(a)
	}
	return submissionFile, jsonfile.Write(filepath.Join(dir, submissionFile), entries)
}

// submitAnswers writes the list that EvalAI takes.
func submitAnswers(dir string, attempts []attempt, answer func(Prediction) string) (string, error) {
	return submitList(dir, attempts, func(a attempt) map[string]any {
		entry := map[string]any{"question_id": a.id, "answer": answer(a.Prediction)}
		if number, err := strconv.Atoi(a.id); err == nil {
			entry["question_id"] = number
		}
		return entry
	})
}

// submitByID writes a submission that maps each question's id to an entry.
func submitByID(dir, name string, attempts []attempt, entry func(attempt) any) (string, error) {
	entries := make(map[string]any, len(attempts))
	for _, a := range attempts {
		entries[a.id] = entry(a)
	}
	return name, jsonfile.Write(filepath.Join(dir, name), entries)
}

// submitLines writes a submission with a line of JSON for each attempt.
func submitLines(dir string, attempts []attempt, entry func(attempt) map[string]any) (string, error) {
	const name = "submission.jsonl"
	var lines bytes.Buffer
	for _, a := range attempts {
		if err := json.NewEncoder(&lines).Encode(entry(a)); err != nil {
			return "", err
		}
	}
	return name, os.WriteFile(filepath.Join(dir, name), lines.Bytes(), 0o666)
}
