// Peaks measures how often the peak of a question's relative attention lies on the object that it names,
// for several sets of layers, and prints a Markdown table.
//
//	go run ./scripts/peaks -coco instances_val2017.json -images val2017 last middle 17-20
//
// Each photo is asked about its largest class that has one instance, of 1% to 25% of its area.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
)

func main() {
	model := flag.String("model", "HuggingFaceTB/SmolVLM-256M-Instruct", "the model, which sees one tile")
	coco, images := flag.String("coco", "", "a COCO instances file"), flag.String("images", "", "its images")
	most := flag.Int("photos", 100, "the most photos to ask about")
	flag.Parse()
	if err := measure(context.Background(), *model, *coco, *images, *most, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// A tally sums over photos.
type tally struct{ hits, chance, softmaxPeak float64 }

func measure(ctx context.Context, name, coco, images string, most int, layers []string) error {
	photos, _, err := source.ReadImages(ctx, source.Spec{Format: "coco", Path: coco})
	if err != nil {
		return err
	}
	model, err := engine.Open(ctx, engine.Options{Model: name, OneTile: true})
	if err != nil {
		return err
	}
	defer model.Close()
	tallies, asked := make([]tally, len(layers)), 0
	for _, photo := range photos {
		object, found := choose(photo)
		if !found || asked == most {
			continue
		}
		img, err := infer.OpenImage(filepath.Join(images, photo.Name))
		if err != nil {
			return err
		}
		asked++
		for i := range layers {
			task := cofft.Task{
				Request: infer.Ask("What color is the "+object.Class+"?", img), Description: cofft.Defaults().Description, Layers: cofft.Layers(layers[i]),
			}
			if err := model.Examine(ctx, task, func(s cofft.Session) error { tallies[i].add(s.Prompt().Attention, object.Box); return nil }); err != nil {
				return err
			}
		}
	}
	fmt.Printf("%d photos, in percent.\n\n| Layers | Peak on the object | By chance | The peak's weight after a softmax |\n|---|---|---|---|\n", asked)
	for i, t := range tallies {
		percent := 100 / float64(asked)
		fmt.Printf("| %s | %.0f | %.0f | %.0f |\n", layers[i], t.hits*percent, t.chance*percent, t.softmaxPeak*percent)
	}
	return nil
}

func choose(photo source.Image) (chosen source.Instance, found bool) {
	counts := map[string]int{}
	for _, instance := range photo.Instances {
		counts[instance.Class]++
	}
	for _, instance := range photo.Instances {
		share := instance.Box.Area() / float64(photo.Width*photo.Height)
		if counts[instance.Class] == 1 && !instance.Crowd && share >= 0.01 && share <= 0.25 && instance.Box.Area() > chosen.Box.Area() {
			chosen, found = instance, true
		}
	}
	return chosen, found
}

// add counts a cell as on the object if its centre is in the box.
func (t *tally) add(a cofft.Attention, object chat.Box) {
	options := cofft.Defaults()
	options.Normalization = cofft.Softmax
	relative := options.Relative(a.Question, a.Description)
	peak := slices.Index(relative, slices.Max(relative))
	t.softmaxPeak += relative[peak]
	for i := range relative {
		if x, y := a.Grid.Cell(i).Center(); object.Contains(chat.Box{X0: x, Y0: y, X1: x, Y1: y}) {
			if t.chance += 1 / float64(len(relative)); i == peak {
				t.hits++
			}
		}
	}
}
