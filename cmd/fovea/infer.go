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
)

type inferFlags struct {
	engine           engine.Options
	images           []string
	question, method string
	maxTokens        int
	temperature      float64
	seed             uint64
	asJSON           bool
	fast             fastFlags
}

func newInferCommand() *cobra.Command {
	var f inferFlags
	cmd := &cobra.Command{
		Use:   "infer",
		Short: "Answer a question about an image",
		Example: `  fovea infer --method fast --adapter adapters --image street.jpg --question "Is there a traffic light?" --report why.html
  fovea infer --method fast --adapter adapters --image street.jpg --question "Segment the bus." --mask bus.png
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
	flags.StringVar(&f.method, "method", "direct", "how to answer: direct, in one pass, or fast, which looks again when it must")
	flags.IntVar(&f.maxTokens, "max-tokens", infer.DefaultMaxTokens, "the most tokens in the answer")
	flags.Float64Var(&f.temperature, "temperature", 0, "above 0, sample tokens instead of taking the likeliest")
	flags.Uint64Var(&f.seed, "seed", 0, "the seed for sampling")
	flags.BoolVar(&f.engine.OneTile, "one-tile", false, "show SmolVLM only the whole image, which is much faster than its tiles")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object, with token ids, log-probabilities and timings")
	flags.StringVar(&f.fast.maskFile, "mask", "", "write the answer's mask to this PNG `file`; with fast, take any question as a request for one")
	flags.StringVar(&f.engine.SAM, "sam", "", "the `name` or folder of the seg adapter's SAM, if it has moved")
	addDeviceFlags(flags, &f.engine.Device, &f.engine.DType)
	f.fast.add(flags)
	cobra.CheckErr(cmd.MarkFlagRequired("question"))
	cmd.MarkFlagsOneRequired("model", "adapter")
	return cmd
}

func (f *inferFlags) run(cmd *cobra.Command) error {
	request, err := f.request()
	if err == nil {
		err = f.fast.check(cmd.Flags(), f.method == "fast", f.images)
	}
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
	if f.method == "fast" {
		return f.runFAST(cmd, generator, request)
	}
	result, err := generator.Generate(cmd.Context(), request)
	if err != nil {
		return err
	}
	return errors.Join(f.print(cmd, result, result), f.fast.writeMask(cmd, request, result.Masks...))
}

// print ends an answer that has been streamed, or prints the whole result as JSON.
func (f *inferFlags) print(cmd *cobra.Command, result infer.Result, whole any) error {
	if f.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(whole)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout())
	if result.StopReason == infer.Length {
		fmt.Fprintf(cmd.ErrOrStderr(), "The answer was cut off after %d tokens.\n", len(result.TokenIDs))
	}
	return err
}

// request checks the flags and reads the images, so that a mistake costs no model loading.
func (f *inferFlags) request() (infer.Request, error) {
	switch {
	case f.method != "direct" && f.method != "fast":
		return infer.Request{}, fmt.Errorf("--method %s is not available: use direct or fast", f.method)
	case strings.TrimSpace(f.question) == "":
		return infer.Request{}, errors.New("--question is empty")
	case f.maxTokens < 1:
		return infer.Request{}, errors.New("--max-tokens must be at least 1")
	}
	images := make([]image.Image, len(f.images))
	for i, path := range f.images {
		img, err := infer.OpenImage(path)
		if err != nil {
			return infer.Request{}, err
		}
		images[i] = img
	}
	request := infer.Ask(f.question, images...)
	request.MaxTokens, request.Temperature, request.Seed = f.maxTokens, f.temperature, f.seed
	return request, request.Check()
}
