//go:build cgo

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/report"
)

type fastFlags struct {
	options              fast.Options
	system               string
	without              []string
	reportFile, maskFile string
}

func (f *fastFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.system, "system", "auto", "fast: auto, 1 to answer from one look, or 2 to gather evidence first")
	flags.Float64Var(&f.options.Threshold, "threshold", 0, "fast: the refusal's probability from which System 2 runs (default when the greedy reply refuses)")
	flags.StringSliceVar(&f.without, "without", nil, "fast: the `parts` to leave out, of proposal, seg, missing and clues")
	flags.BoolVar(&f.options.ForceMask, "force-mask", false, "fast: make the seg adapter give a mask whenever it is asked")
	flags.StringVar(&f.reportFile, "report", "", "fast: write the chain of evidence to this HTML `file`")
}

// check reads the flags into the options, so that a mistake costs no model loading.
func (f *fastFlags) check(flags *pflag.FlagSet, chosen bool, images []string) (err error) {
	for _, name := range []string{"system", "threshold", "without", "force-mask", "report"} {
		if flags.Changed(name) && !chosen {
			return fmt.Errorf("--%s needs --method fast", name)
		}
	}
	if (chosen || f.maskFile != "") && len(images) != 1 {
		return fmt.Errorf("--method fast and --mask need one --image, not %d", len(images))
	}
	if f.options.System, err = fast.ParseSystem(strings.ToLower(f.system)); err != nil {
		return err
	}
	if flags.Changed("threshold") && f.options.Threshold == 0 && f.options.System == fast.Auto { // every probability reaches it
		f.options.System = fast.Two
	}
	for _, part := range f.without {
		f.options.Without = append(f.options.Without, fast.Part(strings.ToLower(part)))
	}
	if f.maskFile != "" && filepath.Clean(f.maskFile) == filepath.Clean(f.reportFile) {
		return errors.New("--mask and --report name the same file")
	}
	f.options.Segment = f.maskFile != ""
	return errors.Join(f.options.Check(), checkOutput(f.reportFile, images), checkOutput(f.maskFile, images))
}

// checkOutput refuses a file that could not be written, or that is one of the inputs.
func checkOutput(path string, inputs []string) error {
	if path == "" {
		return nil
	}
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return fmt.Errorf("cannot write %s: its folder does not exist", path)
	}
	existing, _ := os.Stat(path)
	if existing != nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not a plain file", path)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(existing, info) {
			return fmt.Errorf("will not write over %s, which is the image", path)
		}
	}
	return nil
}

func (f *inferFlags) runFAST(cmd *cobra.Command, model fast.Model, request infer.Request) error {
	pipeline, err := fast.New(model, f.fast.options)
	if err != nil {
		return err
	}
	result, err := pipeline.Answer(cmd.Context(), request)
	if err != nil {
		return err
	}
	if err := f.print(cmd, result.Result, result); err != nil {
		return err
	}
	var masks []chat.Mask
	if result.Mask != nil {
		masks = append(masks, *result.Mask)
	}
	if !f.asJSON {
		if result.Mask != nil && f.fast.maskFile == "" {
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(result.Mask)
		}
		fmt.Fprint(cmd.ErrOrStderr(), summarize(result))
	}
	return errors.Join(err, f.fast.writeMask(cmd, request, masks...), f.fast.writeReport(request, f.question, result))
}

// summarize says in a few lines how an answer was reached.
func summarize(result fast.Result) string {
	lines := []string{fmt.Sprintf("System %v in %.1f s; the refusal's probability was %.2f.", result.System, result.Seconds, result.SlowProbability)}
	lines = append(lines, result.Evidence.Clues...)
	for _, object := range result.Evidence.Objects {
		box := object.Box
		lines = append(lines, fmt.Sprintf("Found: %s at [%.0f, %.0f, %.0f, %.0f].", object.Name, box.X0, box.Y0, box.X1, box.Y1))
	}
	for _, name := range result.Evidence.Absent {
		lines = append(lines, fmt.Sprintf("Not there: %s.", name))
	}
	for _, step := range result.Trace {
		if step.Fallback != "" {
			lines = append(lines, step.Fallback)
		}
	}
	return strings.Join(append(lines, result.Notes...), "\n  ") + "\n"
}

// writeMask saves the union of an answer's masks, if that was asked for.
func (f *fastFlags) writeMask(cmd *cobra.Command, request infer.Request, masks ...chat.Mask) error {
	if f.maskFile == "" {
		return nil
	}
	if len(masks) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "The answer has no mask, so %s is empty.\n", f.maskFile)
	}
	size := request.Images[0].Bounds().Size()
	picture, err := mask.Union(mask.FromGray(&image.Gray{}, size.Y, size.X), masks...).PNG()
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.maskFile, picture, 0o666)
}

func (f *fastFlags) writeReport(request infer.Request, question string, result fast.Result) error {
	if f.reportFile == "" {
		return nil
	}
	var page bytes.Buffer
	if err := report.WriteFAST(&page, request.Images[0], question, result); err != nil {
		return err
	}
	return renameio.WriteFile(f.reportFile, page.Bytes(), 0o666)
}
