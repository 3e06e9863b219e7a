package eval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
)

// judgedAndCoFFT are MM-Vet and the benchmarks of the CoFFT paper.
var judgedAndCoFFT = []*Benchmark{mmVet, mathVista, mathVision, m3CoT, mmStar, charXiv, seekWorld}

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

// bracketedOptions lists options as (A) text, each on a new line.
func bracketedOptions(options []string) string {
	var lines strings.Builder
	for i, option := range options {
		fmt.Fprintf(&lines, "\n(%s) %s", letter(i), option)
	}
	return lines.String()
}

// namedGroups returns "column: value" for each value that a row has in some columns.
func (r row) namedGroups(columns ...string) (groups []string) {
	for _, column := range columns {
		for _, value := range r.rows(column) {
			groups = append(groups, column+": "+strings.ToLower(value.ident(valueColumn)))
		}
	}
	return groups
}

// beside returns the first file that matches some patterns, from the folder of a reference. It is empty if there is none.
func (l *loader) beside(patterns ...string) string {
	for _, folder := range l.References {
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			folder = filepath.Dir(folder)
		}
		for _, pattern := range patterns {
			if files := glob(filepath.Join(folder, filepath.Dir(pattern)), filepath.Base(pattern)); files != nil {
				return files[0]
			}
		}
	}
	return ""
}

// peekAtPredictions visits the rows of each file of them, up to an error. Their faults are reported when they are read in earnest.
func (l *loader) peekAtPredictions(visit func(row) error) {
	for _, path := range l.predictions {
		files, _ := filesIn(path, []string{PredictionFiles})
		for _, file := range files {
			_ = eachRow(l.ctx, file, visit)
		}
	}
}
