//go:build cgo

package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/report"
)

type fastFlags struct {
	options      fast.Options
	system, slow string
	without      []string
}

func (f *fastFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.system, "system", "auto", "fast: auto, 1 to answer from one look, or 2 to gather evidence first")
	flags.Float64Var(&f.options.Threshold, "threshold", 0, "fast: the refusal's probability from which System 2 runs (default when the greedy reply refuses)")
	flags.StringSliceVar(&f.without, "without", nil, "fast: the `parts` to leave out, of proposal, seg, missing and clues")
	flags.BoolVar(&f.options.ForceMask, "force-mask", false, "fast: make the seg adapter give a mask whenever it is asked")
	flags.StringVar(&f.slow, "slow", "evidence", "fast: what System 2 does: gather evidence, or run cofft on the base model")
}

// check reads the flags into the options.
func (f *fastFlags) check(flags *pflag.FlagSet, wantsMask bool) (err error) {
	if f.options.System, err = fast.ParseSystem(strings.ToLower(f.system)); err != nil {
		return err
	}
	if flags.Changed("threshold") && f.options.Threshold == 0 && f.options.System == fast.Auto { // every probability reaches it
		f.options.System = fast.Two
	}
	for _, part := range f.without {
		f.options.Without = append(f.options.Without, fast.Part(strings.ToLower(part)))
	}
	if slow := strings.ToLower(f.slow); slow != "evidence" && slow != "cofft" {
		return fmt.Errorf("--slow %s is not available: use evidence or cofft", f.slow)
	}
	f.options.Segment = wantsMask
	return f.options.Check()
}

func (f *fastFlags) slowCoFFT() bool { return strings.EqualFold(f.slow, "cofft") }

func (f *fastFlags) method(model *engine.Engine, slow cofft.Options) (_ method, err error) {
	if f.slowCoFFT() {
		if f.options.CoFFT, err = cofft.New(model, slow); err != nil {
			return nil, err
		}
	}
	pipeline, err := fast.New(model, f.options)
	return func(ctx context.Context, request infer.Request) (answer, error) {
		result, err := pipeline.Answer(ctx, request)
		return fastAnswer(request, result), err
	}, err
}

func fastAnswer(request infer.Request, result fast.Result) answer {
	if result.CoFFT != nil {
		a := cofftAnswer(request, *result.CoFFT)
		a.whole, a.summary = result, summarize(result)+a.summary
		return a
	}
	a := answer{whole: result, rle: result.Mask, summary: cutOff(result.Result) + summarize(result), report: func(w io.Writer) error {
		return report.WriteFAST(w, request.Images[0], questionOf(request), result)
	}}
	if result.Mask != nil {
		a.masks = []chat.Mask{*result.Mask}
	}
	return a
}

// summarize says in a few lines how an answer was reached.
func summarize(result fast.Result) string {
	lines := []string{fmt.Sprintf("System %v in %.1f s; the refusal's probability was %.2f.", result.System, result.Seconds, result.SlowProbability)}
	lines = append(lines, result.Evidence.Clues...)
	for _, object := range result.Evidence.Objects {
		lines = append(lines, fmt.Sprintf("Found: %s at %s.", object.Name, spellBox(object.Box)))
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

func spellBox(box chat.Box) string {
	return fmt.Sprintf("[%.0f, %.0f, %.0f, %.0f]", box.X0, box.Y0, box.X1, box.Y1)
}
