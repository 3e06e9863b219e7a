// Api answers a file of questions at once through the Go API, and prints the results and their time as JSON.
// It is Fovea's side of some jobs of scripts/bench.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
)

func main() {
	var options engine.Options
	flag.StringVar(&options.Model, "model", "", "a name or a folder")
	flag.StringVar(&options.Device, "device", "", "cpu or cuda")
	flag.StringVar(&options.DType, "dtype", "", "the precision")
	flag.BoolVar(&options.OneTile, "one-tile", false, "show each image whole")
	questions := flag.String("questions", "", "a JSON array of {question, image}, where the image is optional")
	images, maxTokens := flag.String("images", "", "their folder"), flag.Int("max-tokens", 0, "the most tokens in an answer")
	flag.Parse()
	if err := answer(context.Background(), options, *questions, *images, *maxTokens); err != nil {
		log.Fatal(err)
	}
}

func answer(ctx context.Context, options engine.Options, file, images string, maxTokens int) error {
	var questions []struct {
		Question string `json:"question"`
		Image    string `json:"image"`
	}
	if err := jsonfile.Read(file, &questions); err != nil {
		return err
	}
	model, err := engine.Open(ctx, options)
	if err != nil {
		return err
	}
	defer model.Close()

	var group errgroup.Group
	results, started := make([]infer.Result, len(questions)), time.Now()
	for i, asked := range questions {
		group.Go(func() (err error) {
			request := infer.Ask(asked.Question)
			if asked.Image != "" {
				img, err := infer.OpenImage(filepath.Join(images, asked.Image))
				if err != nil {
					return err
				}
				request = infer.Ask(asked.Question, img)
			}
			request.MaxTokens = maxTokens
			results[i], err = model.Generate(ctx, request)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"seconds": time.Since(started).Seconds(), "results": results})
}
