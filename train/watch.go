package train

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/watch"
)

// sampleTokens bounds a sample prediction.
const sampleTokens = 48

// Prediction is what the adapter writes for a validation row.
type Prediction struct {
	ID     string `json:"id"`
	Prompt string `json:"prompt"`
	Wanted string `json:"wanted"`
	Reply  string `json:"reply"`
}

// startWatching opens the run's page and its TensorBoard events.
func (t *trainer) startWatching() {
	steps, _ := t.totals(len(t.corpus.train))
	run := watch.Run{Title: fmt.Sprintf("%s adapter", t.Role), Steps: steps, PlannedGB: t.plan.PeakGB, Facts: [][2]string{
		{"Model", t.Model},
		{"Data", fmt.Sprintf("%s: %d rows, and %d for validation", strings.Join(t.Data, ", "), len(t.corpus.train), len(t.corpus.val))},
		{"Recipe", fmt.Sprintf("rank %d, batches of %d, peak rate %v", t.Rank, t.BatchSize, t.LR)},
		{"Devices", t.devices()},
		{"Memory plan", t.plan.String()},
	}}
	metrics, _ := os.ReadFile(t.run.path(metricsFile))
	validations, _ := os.ReadFile(t.run.path(validationFile))
	var err error
	t.watcher, err = watch.Open(t.run.dir, run, metrics, validations)
	t.noteUnwatched(err)
}

// watch updates the page and the events. Their failure is no reason to stop training.
func (t *trainer) watch(update func(*watch.Watcher) error) {
	if t.watcher != nil {
		t.noteUnwatched(update(t.watcher))
	}
}

func (t *trainer) noteUnwatched(err error) {
	if err != nil && !t.unwatched {
		t.unwatched = true
		fmt.Fprintf(t.log, "Note: the run's page or its TensorBoard events could not be written: %v\n", err)
	}
}

func (t *trainer) stopWatching(cause error) {
	status := "finished"
	if errors.Is(cause, context.Canceled) {
		status = "stopped"
	} else if cause != nil {
		status = cause.Error()
	}
	t.watch(func(w *watch.Watcher) error { return w.Close(status) })
}

// predict has the adapter answer the same few validation rows each time, of different kinds if there are any.
func (t *trainer) predict(ctx context.Context) (predictions []Prediction, pictures map[string]image.Image, err error) {
	rows := slices.Clone(t.corpus.val)
	shuffle(rand.New(rand.NewPCG(0, 0)), rows)
	turn, seen := map[*sample]int{}, map[dataset.Kind]int{}
	for _, s := range rows {
		turn[s], seen[s.kind] = seen[s.kind], seen[s.kind]+1
	}
	slices.SortStableFunc(rows, func(a, b *sample) int { return turn[a] - turn[b] })

	pictures = map[string]image.Image{}
	for p, err := range t.load(slices.Chunk(rows[:min(len(rows), t.SampleRows)], 1), alone) {
		err = t.onDevice(ctx, err, func() {
			s := p.samples[0]
			at := s.firstAnswer()
			wanted := s.messages[at].Text()
			guess := func(written string) string { // a right reply then takes few passes
				if rest, right := strings.CutPrefix(wanted, written); right {
					return rest
				}
				return ""
			}
			reply := t.reply(ctx, s, p, t.encode(p), infer.Request{MaxTokens: sampleTokens, Guess: guess})
			predictions = append(predictions, Prediction{ID: s.id, Prompt: s.messages[at-1].Text(), Wanted: wanted, Reply: reply})
		})
		if err != nil {
			return nil, nil, err
		}
		if s := p.samples[0]; len(s.views) > 0 {
			if img, err := s.photos[0].decode(); err == nil {
				pictures[s.id] = s.views[0].Cut(img)
			}
		}
	}
	return predictions, pictures, nil
}
