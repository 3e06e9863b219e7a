package eval

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
)

// replyColumns hold the model's answer in other tools' files. A row that has one keeps its label, if any, under "answer".
var replyColumns = []string{"prediction", "response", "text", valueColumn}

// ReadPredictions reads ours, as files or a run's folder, LLaVA's answer files, VLMEvalKit's sheets and the benchmark's own format.
func (s *Set) ReadPredictions(ctx context.Context, paths ...string) ([]Prediction, error) {
	var predictions []Prediction
	for _, path := range paths {
		files, err := filesIn(path, []string{PredictionFiles}, []string{"*.txt"})
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			err := eachRow(ctx, file, func(r row) error {
				p, err := s.prediction(r)
				predictions = append(predictions, p)
				return err
			})
			ofRun, _ := filepath.Match(PredictionFiles, filepath.Base(file))
			if err != nil && (!ofRun || !errors.Is(err, io.ErrUnexpectedEOF)) { // a kill may tear a run's last line
				return nil, err
			}
		}
	}
	s.resolveAliases(predictions)
	return predictions, nil
}

// resolveAliases gives predictions the ids of their questions, unless others have those already.
func (s *Set) resolveAliases(predictions []Prediction) {
	given := map[string]bool{}
	for _, p := range predictions {
		given[p.ID] = true
	}
	for i, p := range predictions {
		if _, isID := s.places[p.ID]; !isID && s.aliases[p.ID] != "" && !given[s.aliases[p.ID]] {
			predictions[i].ID = s.aliases[p.ID]
		}
	}
}

func (s *Set) prediction(r row) (Prediction, error) {
	var p Prediction
	if r.json != nil && r.has("id") && !r.has(replyColumns...) {
		ours := struct {
			*Prediction
			ID     any `json:"id"` // either may be a number
			Answer any `json:"answer"`
		}{Prediction: &p}
		if err := json.Unmarshal(r.json, &ours); err != nil {
			return p, err
		}
	}
	p.ID, p.Answer = r.id(), r.text("answer")
	if slices.ContainsFunc(replyColumns, r.lists) {
		p.Answer = r.text(replyColumns...)
	} else if r.has("index") || (!r.lists("answer") && !r.has("mask", "error", "messages") && !r.has(s.stores...)) {
		return p, errors.New("it has no prediction, response, text or answer of a model")
	}
	for _, name := range s.stores {
		if r.has(name) {
			if p.Stored == nil {
				p.Stored = map[string]any{}
			}
			p.Stored[name] = r.cell(name)
		}
	}
	if s.adapt != nil {
		s.adapt(s, r, &p)
	}
	if p.ID == "" {
		return p, errors.New("it has no id")
	}
	return p, nil
}

// stored returns the columns that the benchmark keeps from a prediction's file.
func (p Prediction) stored() row { return row{cells: p.Stored} }

// match returns each question with its prediction, whose ID is empty if there is none.
// It lists the ids that have none, several, or no question in the result.
func (s *Set) match(predictions []Prediction, result *Result) []attempt {
	attempts, counts := make([]attempt, len(s.items)), make([]int, len(s.items))
	for _, p := range predictions {
		i, known := s.places[p.ID]
		if !known {
			result.Unknown = append(result.Unknown, p.ID)
			continue
		}
		if counts[i]++; counts[i] == 1 || !s.keepsFirst {
			attempts[i].Prediction = p
		}
	}
	for i, it := range s.items {
		attempts[i].item = it
		if counts[i] == 0 {
			result.Missing = append(result.Missing, it.id)
		} else if counts[i] > 1 {
			result.Repeated = append(result.Repeated, it.id)
		}
	}
	return attempts
}

// Ideal returns the ground truth of a labelled set's question, as an answer.
func (s *Set) Ideal(i int) Prediction {
	it := s.items[i]
	p := Prediction{Answer: it.answers[0]}
	if s.ideal != nil {
		p = s.ideal(it)
	}
	p.ID = it.id
	return p
}
