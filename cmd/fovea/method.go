//go:build cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/fast"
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

func (f *methodFlags) addMethodFlag(flags *pflag.FlagSet) {
	flags.StringVar(&f.method, "method", "direct", "direct, in one pass; fast, which looks again when it must; or cofft, which reasons and zooms")
}

func (f *methodFlags) addModelFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.engine.Model, "model", "", "a Hugging Face `name` or a folder (default the adapter's base)")
	flags.StringArrayVar(&f.engine.Adapters, "adapter", nil, "the `folder` of an adapter or a run, or one that holds several")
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

// check is for a command that runs one method.
func (f *methodFlags) check(flags *pflag.FlagSet, wantsMask bool) error {
	switch f.method = strings.ToLower(f.method); {
	case !slices.Contains([]string{"direct", "fast", "cofft"}, f.method):
		return fmt.Errorf("--method %s is not available: use direct, fast or cofft", f.method)
	case f.method == "cofft" && (wantsMask || f.temperature != 0):
		return errors.New("--method cofft takes neither --mask nor --temperature; it gives no masks, and draws from --temperatures")
	}
	return errors.Join(
		onlyWith(flags, "fast", f.method == "fast", "--method fast"),
		onlyWith(flags, "cofft", f.usesCoFFT(), "--method cofft or --slow cofft"),
		f.checkSettings(flags, wantsMask),
	)
}

func (f *methodFlags) checkSettings(flags *pflag.FlagSet, wantsMask bool) error {
	switch {
	case f.maxTokens < 1:
		return errors.New("--max-tokens must be at least 1")
	case f.engine.BatchSize < 1:
		return errors.New("--batch-size must be at least 1")
	}
	return errors.Join(infer.Request{Temperature: f.temperature}.Check(), f.fast.check(flags, wantsMask), f.cofft.check())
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

// requestOf puts --system-prompt in place of the conversation's own.
func (f *methodFlags) requestOf(messages []chat.Message, images []image.Image) infer.Request {
	if f.systemPrompt != "" && messages[0].Role == chat.System {
		messages = messages[1:]
	}
	return infer.Request{Messages: f.withSystemPrompt(messages), Images: images, MaxTokens: f.maxTokens, Temperature: f.temperature, Seed: f.seed}
}

func (f *methodFlags) withSystemPrompt(messages []chat.Message) []chat.Message {
	if f.systemPrompt == "" || messages[0].Role == chat.System {
		return messages
	}
	return append([]chat.Message{{Role: chat.System, Content: []chat.Part{{Type: chat.TextPart, Text: f.systemPrompt}}}}, messages...)
}

func (f *methodFlags) open(cmd *cobra.Command) (*engine.Engine, error) {
	f.engine.Log = cmd.ErrOrStderr()
	return engine.Open(cmd.Context(), f.engine)
}

// withMethod loads the model, and calls use with it and the chosen method.
func (f *methodFlags) withMethod(cmd *cobra.Command, use func(method infer.Generator, model *engine.Engine) error) error {
	model, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer model.Close()
	method, err := f.generator(model, f.method)
	if err != nil {
		return err
	}
	return use(method, model)
}

// generator returns a method by its name. FAST and CoFFT look again at one image, so any other question gets one look.
func (f *methodFlags) generator(model *engine.Engine, method string) (_ infer.Generator, err error) {
	var pipeline infer.Generator = model
	switch method {
	case "fast":
		pipeline, err = f.fast.pipeline(model, f.cofft.options)
	case "cofft":
		pipeline, err = cofft.New(model, f.cofft.options)
	}
	return infer.GeneratorFunc(func(ctx context.Context, request infer.Request) (infer.Result, error) {
		if len(request.Images) == 1 {
			return pipeline.Generate(ctx, request)
		}
		if method == "fast" {
			request = fast.WithoutRefusal(request)
		}
		return model.Generate(ctx, request)
	}), err
}

// atOnce returns how many questions keep the devices busy. CoFFT batches its own samples, and takes turns.
func (f *methodFlags) atOnce(model *engine.Engine) int {
	if f.method == "cofft" {
		return model.Devices()
	}
	return model.Devices() * f.engine.BatchSize
}
