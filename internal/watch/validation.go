package watch

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fovea-vlm/fovea/internal/report"
	"github.com/fovea-vlm/fovea/internal/tensorboard"
)

// A validation is a line of validation.jsonl.
type validation struct {
	Step    int                 `json:"step"`
	Samples []report.Prediction `json:"samples"`

	numbers map[string]float64 // all the others, by a path such as "switch/f1"
}

func parseValidation(line []byte) (validation, error) {
	v := validation{numbers: map[string]float64{}}
	var fields map[string]any
	if err := cmp.Or(json.Unmarshal(line, &v), json.Unmarshal(line, &fields)); err != nil {
		return v, err
	}
	delete(fields, "step")
	delete(fields, "samples")
	v.collect(nil, fields)
	return v, nil
}

func (v validation) collect(keys []string, value any) {
	switch value := value.(type) {
	case float64:
		v.numbers[strings.Join(keys, "/")] = value
	case map[string]any:
		for key, inner := range value {
			v.collect(append(keys, key), inner)
		}
	case []any:
		for i, inner := range value {
			v.collect(append(keys, strconv.Itoa(i)), inner)
		}
	}
}

func (w *Watcher) addValidation(v validation) {
	p := &w.page
	// A run that was killed after its last validation repeats it.
	repeated := w.validated && v.Step == p.Validated
	w.validated, p.Validated, p.Predictions = true, v.Step, v.Samples
	if repeated {
		return
	}
	if loss, ok := v.numbers["loss"]; ok {
		p.ValidationLoss.Add(v.Step, loss+v.numbers["seg/loss"]) // as in a step's loss
	}
	var values []tensorboard.Value
	for _, name := range slices.Sorted(maps.Keys(v.numbers)) {
		values = append(values, tensorboard.Value{Tag: "validation/" + name, Number: v.numbers[name]})
		if isScore(name) {
			p.Scores[name] = cmp.Or(p.Scores[name], &report.Curve{})
			p.Scores[name].Add(v.Step, v.numbers[name])
		}
	}
	var rows [][]string
	for _, s := range v.Samples {
		rows = append(rows, []string{s.ID, s.Prompt, s.Wanted, s.Reply})
	}
	if rows != nil {
		values = append(values, tensorboard.Value{Tag: "validation/samples", Text: tensorboard.Table([]string{"id", "prompt", "wanted", "reply"}, rows)})
	}
	w.events.Add(v.Step, w.time, values...)
}

// isScore is false for counts and losses.
func isScore(name string) bool {
	return !slices.Contains([]string{"rows", "masks", "loss"}, path.Base(name))
}
