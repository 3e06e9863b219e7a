//go:build cgo

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/internal/picture"
)

type inferFlags struct {
	engine           engine.Options
	images           []string
	question, method string
	maxTokens        int
	temperature      float64
	seed             uint64
	asJSON           bool
}

func newInferCommand() *cobra.Command {
	var f inferFlags
	cmd := &cobra.Command{
		Use:   "infer",
		Short: "Answer a question about an image",
		Example: `  fovea infer --adapter runs/switch --image street.jpg --question "Is there a traffic light?"
  fovea infer --model ` + smallModel + ` --image street.jpg --question "Describe the image." --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.engine.Model, "model", "", "a Hugging Face `name` or a folder (default the adapter's base)")
	flags.StringArrayVar(&f.engine.Adapters, "adapter", nil, "the `folder` of an adapter or a run, or one that holds several")
	flags.StringArrayVar(&f.images, "image", nil, "an image `file`; repeat for more")
	flags.StringVar(&f.question, "question", "", "the question (required)")
	flags.StringVar(&f.method, "method", "direct", "how to answer: direct")
	flags.IntVar(&f.maxTokens, "max-tokens", infer.DefaultMaxTokens, "the most tokens in the answer")
	flags.Float64Var(&f.temperature, "temperature", 0, "above 0, sample tokens instead of taking the likeliest")
	flags.Uint64Var(&f.seed, "seed", 0, "the seed for sampling")
	flags.BoolVar(&f.engine.OneTile, "one-tile", false, "show SmolVLM only the whole image, which is much faster than its tiles")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object, with token ids, log-probabilities and timings")
	addDeviceFlags(flags, &f.engine.Device, &f.engine.DType)
	cobra.CheckErr(cmd.MarkFlagRequired("question"))
	cmd.MarkFlagsOneRequired("model", "adapter")
	return cmd
}

func (f *inferFlags) run(cmd *cobra.Command) error {
	request, err := f.request()
	if err != nil {
		return err
	}
	f.engine.Log = cmd.ErrOrStderr()
	generator, err := engine.Open(cmd.Context(), f.engine)
	if err != nil {
		return err
	}
	defer generator.Close()

	out := cmd.OutOrStdout()
	if !f.asJSON {
		request.OnText = func(piece string) { fmt.Fprint(out, piece) }
	}
	result, err := generator.Generate(cmd.Context(), request)
	if err != nil {
		return err
	}
	if f.asJSON {
		return json.NewEncoder(out).Encode(result)
	}
	_, err = fmt.Fprintln(out)
	if result.StopReason == infer.Length {
		fmt.Fprintf(cmd.ErrOrStderr(), "The answer was cut off after %d tokens.\n", len(result.TokenIDs))
	}
	return err
}

// request checks the flags and reads the images, so that a mistake costs no model loading.
func (f *inferFlags) request() (infer.Request, error) {
	switch {
	case f.method != "direct":
		return infer.Request{}, fmt.Errorf("--method %s is not available: use direct", f.method)
	case strings.TrimSpace(f.question) == "":
		return infer.Request{}, errors.New("--question is empty")
	case f.maxTokens < 1:
		return infer.Request{}, errors.New("--max-tokens must be at least 1")
	}
	images := make([]image.Image, len(f.images))
	for i, path := range f.images {
		img, err := picture.Open(path)
		if err != nil {
			return infer.Request{}, err
		}
		images[i] = img
	}
	request := infer.Ask(f.question, images...)
	request.MaxTokens, request.Temperature, request.Seed = f.maxTokens, f.temperature, f.seed
	return request, request.Check()
}
