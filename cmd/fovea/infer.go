//go:build cgo

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/fast"
)

type inferFlags struct {
	methodFlags
	images               []string
	question             string
	questions, imageRoot string
	asJSON               bool
	files                outputFiles
}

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
	f.addModelFlags(flags)
	f.addMethodFlag(flags)
	flags.StringArrayVar(&f.images, "image", nil, "an image `file`; repeat for more")
	flags.StringVar(&f.question, "question", "", "the question")
	flags.StringVar(&f.questions, "questions", "", "a JSON or JSON Lines `file` of {id, image, question}, in place of --image and --question")
	flags.StringVar(&f.imageRoot, "images", "", "the `folder` of that file's images (default the file's own)")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object, with token ids, log-probabilities and timings")
	flags.StringVar(&f.files.report, "report", "", "write how fast or cofft reached the answer to this HTML `file`")
	flags.StringVar(&f.files.mask, "mask", "", "write the answer's mask to this PNG `file`; with fast, take any question as a request for one")
	f.addAnswerFlags(flags)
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
	return f.withMethod(cmd, func(method infer.Generator, _ *engine.Engine) error {
		if !f.asJSON {
			request.OnText = func(piece string) { fmt.Fprint(cmd.OutOrStdout(), piece) }
		}
		result, err := method.Generate(cmd.Context(), request)
		if err != nil {
			return err
		}
		return errors.Join(f.print(cmd, result), f.files.write(cmd.ErrOrStderr(), request, result))
	})
}

func (f *inferFlags) check(flags *pflag.FlagSet) error {
	switch single, err := f.questions == "", f.methodFlags.check(flags, f.files.mask != ""); {
	case err != nil:
		return err
	case single && strings.TrimSpace(f.question) == "":
		return errors.New("--question is empty")
	case single && f.imageRoot != "":
		return errors.New("--images goes with --questions; for one question use --image")
	case f.method == "direct" && f.files.report != "":
		return errors.New("--report needs --method fast or cofft")
	case single && (f.method != "direct" || f.files.mask != "") && len(f.images) != 1:
		return fmt.Errorf("--method fast, --method cofft and --mask need one --image, not %d", len(f.images))
	}
	return f.files.check(f.images)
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
	return f.requestOf([]chat.Message{chat.Ask(len(images), question)}, images), nil
}

// print ends an answer that has been streamed, or prints the whole result as JSON.
func (f *inferFlags) print(cmd *cobra.Command, result infer.Result) error {
	out := cmd.OutOrStdout()
	if f.asJSON {
		return json.NewEncoder(out).Encode(whole(result))
	}
	_, err := fmt.Fprintln(out)
	if details, _ := result.Details.(fast.Result); details.Mask != nil && f.files.mask == "" {
		err = json.NewEncoder(out).Encode(details.Mask)
	}
	fmt.Fprint(cmd.ErrOrStderr(), summarize(result))
	return err
}
