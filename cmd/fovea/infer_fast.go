//go:build cgo

package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/fast"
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

func (f *fastFlags) pipeline(model *engine.Engine, slow cofft.Options) (_ *fast.Pipeline, err error) {
	if f.slowCoFFT() {
		if f.options.CoFFT, err = cofft.New(model, slow); err != nil {
			return nil, err
		}
	}
	return fast.New(model, f.options)
}
