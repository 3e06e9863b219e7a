//go:build cgo

package main

import (
	"context"
	"encoding/json"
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

type inferFlags struct {
	engine               engine.Options
	images               []string
	question, method     string
	systemPrompt         string
	questions, imageRoot string
	maxTokens            int
	temperature          float64
	seed                 uint64
	asJSON               bool
	files                outputFiles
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

func newInferCommand() *cobra.Command {
	var f inferFlags
	cmd := &cobra.Command{
		Use:   "infer",
		Short: "Answer a question about an image",
		Example: `  fovea infer --method fast --adapter adapters --image street.jpg --question "Is there a traffic light?" --report why.html
  fovea infer --method fast --adapter adapters --image street.jpg --question "Segment the bus." --mask bus.png
  fovea infer --method cofft --model ` + smallModel + ` --one-tile --image street.jpg --question "What does the sign say?"
  fovea infer --model ` + smallModel + ` --questions questions.jsonl --images photos > answers.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.engine.Model, "model", "", "a Hugging Face `name` or a folder (default the adapter's base)")
	flags.StringArrayVar(&f.engine.Adapters, "adapter", nil, "the `folder` of an adapter or a run, or one that holds several")
	flags.StringArrayVar(&f.images, "image", nil, "an image `file`; repeat for more")
	flags.StringVar(&f.question, "question", "", "the question")
	flags.StringVar(&f.systemPrompt, "system-prompt", "", "a system message, in place of the family's own")
	flags.StringVar(&f.questions, "questions", "", "a JSON or JSON Lines `file` of {id, image, question}, in place of --image and --question")
	flags.StringVar(&f.imageRoot, "images", "", "the `folder` of that file's images (default the file's own)")
	flags.StringVar(&f.method, "method", "direct", "direct, in one pass; fast, which looks again when it must; or cofft, which reasons and zooms")
	flags.IntVar(&f.maxTokens, "max-tokens", infer.DefaultMaxTokens, "the most tokens in the answer")
	flags.Float64Var(&f.temperature, "temperature", 0, "above 0, sample tokens instead of taking the likeliest")
	flags.Uint64Var(&f.seed, "seed", 0, "the seed for sampling")
	flags.BoolVar(&f.engine.OneTile, "one-tile", false, "show the model only the whole image at its base size, which is much faster than in detail")
	flags.IntVar(&f.engine.MaxPixels, "max-pixels", 0, "the area to which Qwen2.5-VL shrinks larger images (default the checkpoint's)")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object, with token ids, log-probabilities and timings")
	flags.StringVar(&f.files.report, "report", "", "write how fast or cofft reached the answer to this HTML `file`")
	flags.StringVar(&f.files.mask, "mask", "", "write the answer's mask to this PNG `file`; with fast, take any question as a request for one")
	flags.StringVar(&f.engine.SAM, "sam", "", "the `name` or folder of the seg adapter's SAM, if it has moved")
	addDeviceFlags(flags, &f.engine.Device, &f.engine.DType)
	flags.Lookup("device").Usage += "; a list spreads --questions over several"
	f.fast.add(flags)
	f.cofft.add(flags)
	cmd.MarkFlagsOneRequired("model", "adapter")
	cmd.MarkFlagsOneRequired("question", "questions")
	for _, single := range []string{"question", "image", "report", "mask"} {
		cmd.MarkFlagsMutuallyExclusive("questions", single)
	}
	return cmd
}

// run checks the flags and reads the inputs first, so that a mistake costs no model loading.
func (f *inferFlags) run(cmd *cobra.Command) error {
	if err := f.check(cmd.Flags()); err != nil {
		return err
	}
	if f.questions != "" {
		return f.answerFile(cmd)
	}
	request, err := f.request(f.question, f.images...)
	if err != nil {
		return err
	}
	return f.withMethod(cmd, func(ask method, _ int) error {
		if !f.asJSON {
			request.OnText = func(piece string) { fmt.Fprint(cmd.OutOrStdout(), piece) }
		}
		a, err := ask(cmd.Context(), request)
		if err != nil {
			return err
		}
		return errors.Join(f.print(cmd, a), f.files.write(cmd.ErrOrStderr(), request, a))
	})
}

func (f *inferFlags) check(flags *pflag.FlagSet) error {
	f.method = strings.ToLower(f.method)
	single, usesFAST := f.questions == "", f.method == "fast"
	switch {
	case !slices.Contains([]string{"direct", "fast", "cofft"}, f.method):
		return fmt.Errorf("--method %s is not available: use direct, fast or cofft", f.method)
	case single && strings.TrimSpace(f.question) == "":
		return errors.New("--question is empty")
	case single && f.imageRoot != "":
		return errors.New("--images goes with --questions; for one question use --image")
	case f.maxTokens < 1:
		return errors.New("--max-tokens must be at least 1")
	case f.method == "direct" && f.files.report != "":
		return errors.New("--report needs --method fast or cofft")
	case f.method == "cofft" && (f.files.mask != "" || f.temperature != 0):
		return errors.New("--method cofft takes neither --mask nor --temperature; it draws from --temperatures")
	case single && (f.method != "direct" || f.files.mask != "") && len(f.images) != 1:
		return fmt.Errorf("--method fast, --method cofft and --mask need one --image, not %d", len(f.images))
	}
	return errors.Join(
		infer.Request{Temperature: f.temperature}.Check(),
		onlyWith(flags, "fast", usesFAST, "--method fast"),
		onlyWith(flags, "cofft", f.method == "cofft" || usesFAST && f.fast.slowCoFFT(), "--method cofft or --slow cofft"),
		f.fast.check(flags, f.files.mask != ""), f.cofft.check(), f.files.check(f.images),
	)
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

func (f *inferFlags) request(question string, imageFiles ...string) (infer.Request, error) {
	images := make([]image.Image, len(imageFiles))
	for i, path := range imageFiles {
		img, err := infer.OpenImage(path)
		if err != nil {
			return infer.Request{}, err
		}
		images[i] = img
	}
	request := infer.Ask(question, images...)
	if f.systemPrompt != "" {
		system := chat.Message{Role: chat.System, Content: []chat.Part{{Type: chat.TextPart, Text: f.systemPrompt}}}
		request.Messages = slices.Insert(request.Messages, 0, system)
	}
	request.MaxTokens, request.Temperature, request.Seed = f.maxTokens, f.temperature, f.seed
	return request, nil
}

// withMethod loads the model, and calls use with the chosen method and the number of devices.
func (f *inferFlags) withMethod(cmd *cobra.Command, use func(ask method, devices int) error) error {
	f.engine.Log = cmd.ErrOrStderr()
	model, err := engine.Open(cmd.Context(), f.engine)
	if err != nil {
		return err
	}
	defer model.Close()
	ask := method(func(ctx context.Context, request infer.Request) (answer, error) {
		result, err := model.Generate(ctx, request)
		return answer{whole: result, masks: result.Masks, summary: cutOff(result)}, err
	})
	switch f.method {
	case "fast":
		ask, err = f.fast.method(model, f.cofft.options)
	case "cofft":
		ask, err = f.cofft.method(model)
	}
	if err != nil {
		return err
	}
	return use(ask, model.Devices())
}

func questionOf(request infer.Request) string {
	return request.Messages[len(request.Messages)-1].Text()
}

func cutOff(result infer.Result) string {
	if result.StopReason != infer.Length {
		return ""
	}
	return fmt.Sprintf("The answer was cut off after %d tokens.\n", len(result.TokenIDs))
}

// print ends an answer that has been streamed, or prints the whole result as JSON.
func (f *inferFlags) print(cmd *cobra.Command, a answer) error {
	out := cmd.OutOrStdout()
	if f.asJSON {
		return json.NewEncoder(out).Encode(a.whole)
	}
	_, err := fmt.Fprintln(out)
	if a.rle != nil && f.files.mask == "" {
		err = json.NewEncoder(out).Encode(a.rle)
	}
	fmt.Fprint(cmd.ErrOrStderr(), a.summary)
	return err
}
