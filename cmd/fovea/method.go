//go:build cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
)

// methodFlags say which model answers, and how.
type methodFlags struct {
	engine               engine.Options
	method, systemPrompt string
	maxTokens            int
	temperature          float64
	seed                 uint64
	fast                 fastFlags
	cofft                cofftFlags
}

// An answer is what any method gives the command to show.
type answer struct {
	whole   any         // for --json
	masks   []chat.Mask // for --mask
	rle     *chat.Mask  // printed after the text, unless the mask goes to a file
	summary string      // for standard error
	report  func(io.Writer) error
}

type method func(context.Context, infer.Request) (answer, error)

func (f *methodFlags) addModelFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.engine.Model, "model", "", "a Hugging Face `name` or a folder (default the adapter's base)")
	flags.StringArrayVar(&f.engine.Adapters, "adapter", nil, "the `folder` of an adapter or a run, or one that holds several")
	flags.StringVar(&f.method, "method", "direct", "direct, in one pass; fast, which looks again when it must; or cofft, which reasons and zooms")
	flags.StringVar(&f.engine.SAM, "sam", "", "the `name` or folder of the seg adapter's SAM, if it has moved")
	addDeviceFlags(flags, &f.engine.Device, &f.engine.DType)
	flags.Lookup("device").Usage += "; a list spreads the questions over several"
	flags.IntVar(&f.engine.BatchSize, "batch-size", engine.DefaultBatchSize, "the most questions that a device answers together")
}

func (f *methodFlags) addAnswerFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.systemPrompt, "system-prompt", "", "a system message, in place of the family's own")
	flags.IntVar(&f.maxTokens, "max-tokens", infer.DefaultMaxTokens, "the most tokens in the answer")
	flags.Float64Var(&f.temperature, "temperature", 0, "above 0, sample tokens instead of taking the likeliest")
	flags.Uint64Var(&f.seed, "seed", 0, "the seed for sampling")
	flags.BoolVar(&f.engine.OneTile, "one-tile", false, "show the model only the whole image at its base size, which is much faster than in detail")
	flags.IntVar(&f.engine.MaxPixels, "max-pixels", 0, "the area to which Qwen2.5-VL shrinks larger images (default the checkpoint's)")
	f.fast.add(flags)
	f.cofft.add(flags)
}

func (f *methodFlags) check(flags *pflag.FlagSet, wantsMask bool) error {
	f.method = strings.ToLower(f.method)
	usesFAST := f.method == "fast"
	switch {
	case !slices.Contains([]string{"direct", "fast", "cofft"}, f.method):
		return fmt.Errorf("--method %s is not available: use direct, fast or cofft", f.method)
	case f.maxTokens < 1:
		return errors.New("--max-tokens must be at least 1")
	case f.engine.BatchSize < 1:
		return errors.New("--batch-size must be at least 1")
	case f.method == "cofft" && (wantsMask || f.temperature != 0):
		return errors.New("--method cofft takes neither --mask nor --temperature; it gives no masks, and draws from --temperatures")
	}
	return errors.Join(
		infer.Request{Temperature: f.temperature}.Check(),
		onlyWith(flags, "fast", usesFAST, "--method fast"),
		onlyWith(flags, "cofft", f.usesCoFFT(), "--method cofft or --slow cofft"),
		f.fast.check(flags, wantsMask), f.cofft.check(),
	)
}

func (f *methodFlags) usesCoFFT() bool {
	return f.method == "cofft" || f.method == "fast" && f.fast.slowCoFFT()
}

// onlyWith refuses the flags of a method that is not in use. They are those whose help starts with its name.
func onlyWith(flags *pflag.FlagSet, name string, inUse bool, needed string) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if !inUse && strings.HasPrefix(flag.Usage, name+": ") {
			err = fmt.Errorf("--%s needs %s", flag.Name, needed)
		}
	})
	return err
}

func (f *methodFlags) requestOf(messages []chat.Message, images []image.Image) infer.Request {
	if f.systemPrompt != "" {
		if messages[0].Role == chat.System {
			messages = messages[1:]
		}
		messages = append([]chat.Message{{Role: chat.System, Content: []chat.Part{{Type: chat.TextPart, Text: f.systemPrompt}}}}, messages...)
	}
	return infer.Request{Messages: messages, Images: images, MaxTokens: f.maxTokens, Temperature: f.temperature, Seed: f.seed}
}

// withMethod loads the model, and calls use with it and the chosen method.
func (f *methodFlags) withMethod(cmd *cobra.Command, use func(ask method, model *engine.Engine) error) error {
	f.engine.Log = cmd.ErrOrStderr()
	model, err := engine.Open(cmd.Context(), f.engine)
	if err != nil {
		return err
	}
	defer model.Close()
	ask := direct(model)
	switch f.method {
	case "fast":
		ask, err = f.fast.method(model, f.cofft.options)
	case "cofft":
		ask, err = f.cofft.method(model)
	}
	if err != nil {
		return err
	}
	return use(ask, model)
}

func direct(model *engine.Engine) method {
	return func(ctx context.Context, request infer.Request) (answer, error) {
		result, err := model.Generate(ctx, request)
		return answer{whole: result, masks: result.Masks, summary: cutOff(result)}, err
	}
}

// atOnce returns how many questions keep the devices busy. CoFFT batches its own samples, and holds its device.
func (f *methodFlags) atOnce(model *engine.Engine) int {
	if f.method == "cofft" {
		return model.Devices()
	}
	return model.Devices() * f.engine.BatchSize
}
