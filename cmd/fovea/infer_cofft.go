//go:build cgo

package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/cofft"
)

type cofftFlags struct {
	options cofft.Options
}

func (f *cofftFlags) add(flags *pflag.FlagSet) {
	f.options = cofft.Defaults()
	o := &f.options
	count := func(value *int, name, usage string) { flags.IntVar(value, name, *value, "cofft: "+usage) }
	number := func(value *float64, name, usage string) { flags.Float64Var(value, name, *value, "cofft: "+usage) }
	text := func(value *string, name, usage string) { flags.StringVar(value, name, *value, "cofft: "+usage) }
	count(&o.Samples, "samples", "k, the samples drawn for each step")
	count(&o.Foresight, "foresight", "l, the steps in a sample")
	count(&o.MaxSteps, "max-steps", "the most steps of reasoning")
	count(&o.StepTokens, "step-tokens", "the most tokens in a step")
	flags.Float64SliceVar(&o.Temperatures, "temperatures", o.Temperatures, "cofft: the `list` that samples draw their temperatures from")
	flags.Lookup("temperatures").DefValue = strings.ReplaceAll(fmt.Sprint(o.Temperatures), " ", ",")
	number(&o.Lambda, "lambda", "the attention score's weight against the probability score's")
	number(&o.CosineWeight, "cosine-weight", "the cosine's weight in the attention score, against the IoU's")
	number(&o.TopShare, "top-share", "the share of cells whose IoU is taken")
	flags.BoolVar(&o.Crop, "crop", o.Crop, "cofft: let the view move; --crop=false --lambda 0 is Predictive Decoding")
	number(&o.Alpha, "alpha", "how much the chain's attention counts as explored")
	number(&o.FutureWeight, "future-weight", "the chosen sample's weight in placing the view, against what is unexplored")
	number(&o.MinWindow, "min-window", "the smallest view, as a share of the image's sides")
	number(&o.MaxWindow, "max-window", "the largest")
	number(&o.Stride, "stride", "the step between views' sizes and places")
	text((*string)(&o.Layers), "layers", "whose attention is read: last, middle, or numbers such as 14-17,20")
	text((*string)(&o.Normalization), "normalization", "of a ratio of attention maps: softmax or sum")
	number(&o.Epsilon, "epsilon", "added to that ratio's divisor")
	text(&o.Instruction, "instruction", "what follows the question")
	text(&o.Opening, "opening", "what the model's turn starts with")
	text(&o.Description, "description", "the prompt whose attention the others' is divided by")
	text(&o.Marker, "marker", "the text that ends the reasoning")
}

func (f *cofftFlags) check() error {
	o := &f.options
	o.Layers, o.Normalization = cofft.Layers(strings.ToLower(string(o.Layers))), cofft.Normalization(strings.ToLower(string(o.Normalization)))
	usual := cofft.Defaults()
	if o.Instruction == usual.Instruction { // it must ask for the marker that is looked for
		o.Instruction = strings.ReplaceAll(o.Instruction, usual.Marker, o.Marker)
	}
	return o.Check()
}
