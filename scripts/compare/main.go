// Compare answers the val questions of a "fovea dataset build direct" set with FAST and with a
// control adapter, and prints a Markdown table of their accuracy by kind of question.
//
//	go run ./scripts/compare -data test -fast out/adapters -control out/direct -answers answers.jsonl
//
// An answer is right when it states the same fact as the target: see [meaning].
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/fast"
)

// An outcome is both answers to one question.
type outcome struct {
	Image    string        `json:"image"`
	Kind     dataset.Kind  `json:"kind"`
	Question string        `json:"question"`
	Target   string        `json:"target"`
	Boxes    []dataset.Box `json:"boxes"`
	Control  string        `json:"control"`
	FAST     fast.Result   `json:"fast"`
}

func main() {
	data := flag.String("data", "", "the dataset")
	adapters := flag.String("fast", "", "the folder of FAST's adapters")
	control := flag.String("control", "", "the control adapter")
	answers := flag.String("answers", os.DevNull, "a JSON Lines file for every answer and its evidence")
	without := flag.String("without", "", "a part of FAST to leave out")
	flag.Parse()
	var options fast.Options
	if *without != "" {
		options.Without = []fast.Part{fast.Part(*without)}
	}
	if err := compare(context.Background(), *data, *adapters, *control, *answers, options); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, data, adapters, control, answers string, options fast.Options) error {
	questions, err := dataset.Open(data)
	if err != nil {
		return err
	}
	model, err := engine.Open(ctx, engine.Options{Adapters: []string{adapters, control}})
	if err != nil {
		return err
	}
	defer model.Close()
	pipeline, err := fast.New(model, options)
	if err != nil {
		return err
	}
	record, err := os.Create(answers)
	if err != nil {
		return err
	}
	defer record.Close()

	byKind := map[dataset.Kind][]outcome{}
	for row, err := range questions.Rows(dataset.Val) {
		if err != nil {
			return err
		}
		o, err := ask(ctx, row, pipeline, model, control)
		if err != nil {
			return fmt.Errorf("row %s: %w", row.ID, err)
		}
		if err := json.NewEncoder(record).Encode(o); err != nil {
			return err
		}
		byKind[row.Kind] = append(byKind[row.Kind], o)
	}
	fmt.Println("| Kind | Questions | Control | FAST | Difference (95%) | System 2 | Found | On the object |\n" + strings.Repeat("|---", 8) + "|")
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		fmt.Println(summarize(kind, byKind[kind]))
	}
	return nil
}

func ask(ctx context.Context, row dataset.Example, pipeline *fast.Pipeline, model infer.Generator, control string) (outcome, error) {
	o := outcome{Image: row.Images[0].Path, Kind: row.Kind, Question: row.Messages[0].Text(), Target: row.Messages[1].Text()}
	for _, object := range row.Objects {
		if object.Box != nil {
			o.Boxes = append(o.Boxes, *object.Box)
		}
	}
	photo, err := infer.OpenImage(o.Image)
	if err != nil {
		return o, err
	}
	request := infer.Ask(o.Question, photo)
	request.MaxTokens = 32
	if o.FAST, err = pipeline.Answer(ctx, request); err != nil {
		return o, err
	}
	request.Adapter = control
	direct, err := model.Generate(ctx, request)
	o.Control = direct.Answer
	return o, err
}

// summarize returns a table row, in percent. The interval is that of the paired differences.
func summarize(kind dataset.Kind, outcomes []outcome) string {
	share := func(holds func(outcome) bool) float64 {
		return 100 * float64(len(slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return !holds(o) }))) / float64(len(outcomes))
	}
	controlRight := func(o outcome) bool { return meaning(o.Control) == meaning(o.Target) }
	fastRight := func(o outcome) bool { return meaning(o.FAST.Answer) == meaning(o.Target) }
	gain, differ := share(fastRight)-share(controlRight), share(func(o outcome) bool { return fastRight(o) != controlRight(o) })
	margin := 1.96 * math.Sqrt((100*differ-gain*gain)/float64(len(outcomes)))
	return fmt.Sprintf("| %s | %d | %.1f | %.1f | %+.1f ± %.1f | %.0f | %.0f | %.0f |", kind, len(outcomes), share(controlRight), share(fastRight), gain, margin,
		share(func(o outcome) bool { return o.FAST.System == fast.Two }),
		share(func(o outcome) bool { return len(o.FAST.Evidence.Objects) > 0 }),
		share(func(o outcome) bool {
			return slices.ContainsFunc(o.FAST.Evidence.Objects, func(found fast.Object) bool {
				return slices.ContainsFunc(o.Boxes, func(box dataset.Box) bool { return box.IoU(found.Box) >= 0.3 })
			})
		}))
}

// facts are the words that settle the built questions.
var facts = []string{"no", "yes", "left", "right", "top", "bottom", "above", "below", "one", "two", "three", "four", "five", "six"}

// meaning returns the first word of an answer that settles a question, or else the whole answer.
func meaning(answer string) string {
	for word := range strings.FieldsSeq(strings.ToLower(answer)) {
		if word = strings.Trim(word, ".,"); slices.Contains(facts, word) {
			return word
		}
	}
	return answer
}
