package cofft

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Options hold every constant of the method.
type Options struct {
	Samples    int // k
	Foresight  int // l: the steps in a sample
	MaxSteps   int
	StepTokens int // a longer line is cut into several steps
	// Temperatures are drawn from for each sample.
	Temperatures []float64

	// Lambda is the attention score's weight in the choice of a sample, against the probability score's.
	Lambda float64
	// CosineWeight is the cosine's part in the attention score. The rest is the IoU of the TopShare of the cells.
	CosineWeight, TopShare float64

	// Crop lets the view move. Without it, and with a Lambda of 0, the loop is Predictive Decoding.
	Crop bool
	// Alpha is how much of the chain's attention is taken from the question's, as already explored.
	Alpha float64
	// FutureWeight is the chosen sample's part in the map that places the view. The rest is what is unexplored.
	FutureWeight float64
	// A view's sides are from MinWindow to MaxWindow of the image's. Sizes and places go in steps of Stride.
	MinWindow, MaxWindow, Stride float64

	Layers        Layers
	Normalization Normalization
	Epsilon       float64

	// Instruction follows the question, and Opening starts the model's turn. Either may be empty.
	Instruction, Opening string
	// Description is the prompt whose attention the others' is divided by.
	Description string
	// Marker ends the reasoning.
	Marker string
}

// Normalization says how a ratio of attention maps is made to sum to 1.
type Normalization string

// The normalizations.
const (
	Softmax Normalization = "softmax" // the paper's, which can leave all the weight on one cell
	Sum     Normalization = "sum"
)

const marker = "REASONING_COMPLETE"

// Defaults returns the paper's constants, and Fovea's choices where it is silent. It departs from the
// paper's last layers and softmax, because on SmolVLM those layers point at objects no better than chance,
// and a softmax leaves most of the weight on one cell.
func Defaults() Options {
	return Options{
		Samples: 4, Foresight: 5, MaxSteps: 10, StepTokens: 64, Temperatures: []float64{0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1},
		Lambda: 0.3, CosineWeight: 0.5, TopShare: 0.3,
		Crop: true, Alpha: 0.3, FutureWeight: 0.5, MinWindow: 0.4, MaxWindow: 0.9, Stride: 0.1,
		Layers: MiddleLayers, Normalization: Sum, Epsilon: 1e-10,
		Instruction: `Reason step by step, with one short step on each line. Then write "Answer:" and the answer on a line, and then ` + marker + ".",
		Description: "Describe the image in detail.",
		Marker:      marker,
	}
}

func (o Options) readsAttention() bool { return o.Crop || o.Lambda > 0 }

// Check returns an error if the options make no sense.
func (o Options) Check() error {
	var faults []error
	within := func(name string, value, least, most float64) {
		if !(value >= least && value <= most) {
			faults = append(faults, fmt.Errorf("%s is %v, and must be from %v to %v", name, value, least, most))
		}
	}
	within("the number of samples", float64(o.Samples), 1, 64)
	within("the foresight", float64(o.Foresight), 1, 64)
	within("the step limit", float64(o.MaxSteps), 1, 256)
	within("a step's token limit", float64(o.StepTokens), 1, 4096)
	within("the number of temperatures", float64(len(o.Temperatures)), 1, 256)
	for _, temperature := range o.Temperatures {
		within("a temperature", temperature, 0, 100)
	}
	within("lambda", o.Lambda, 0, 1)
	within("the cosine's weight", o.CosineWeight, 0, 1)
	within("the top share", o.TopShare, 0.001, 1)
	within("alpha", o.Alpha, 0, 100)
	within("the future's weight", o.FutureWeight, 0, 1)
	within("the largest window", o.MaxWindow, 0.05, 1)
	within("the smallest window", o.MinWindow, 0.05, math.Max(o.MaxWindow, 0.05))
	within("the stride", o.Stride, 0.02, 1)
	within("epsilon", o.Epsilon, 1e-30, 1)
	if !slices.Contains([]Normalization{Softmax, Sum}, o.Normalization) {
		faults = append(faults, fmt.Errorf("unknown normalization %q: use softmax or sum", o.Normalization))
	}
	if strings.TrimSpace(o.Description) == "" || strings.TrimSpace(o.Marker) == "" {
		faults = append(faults, errors.New("neither the description nor the marker may be empty"))
	}
	_, err := o.Layers.Of(mostLayers)
	return errors.Join(append(faults, err)...)
}
