package fast

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/fovea-vlm/fovea/cofft"
)

// System is a way of thinking.
type System int

// The systems. A [Result] holds One or Two.
const (
	Auto System = iota // the switch adapter chooses
	One                // answer from one look
	Two                // gather evidence, then answer
)

// ParseSystem reads "auto", "1" or "2".
func ParseSystem(name string) (System, error) {
	for _, system := range []System{Auto, One, Two} {
		if name == system.String() {
			return system, nil
		}
	}
	return Auto, fmt.Errorf("unknown system %q: use auto, 1 or 2", name)
}

// String returns the name that [ParseSystem] reads.
func (s System) String() string {
	if s == Auto {
		return "auto"
	}
	return strconv.Itoa(int(s))
}

// Part is a part of System 2 that can be left out, as in the paper's Tables 4 and 5.
type Part string

// The parts that can be left out.
const (
	Proposal Part = "proposal" // the proposal adapter's regions and boxes
	Seg      Part = "seg"      // the seg adapter's masks
	Missing  Part = "missing"  // the names of the missing objects
	Clues    Part = "clues"    // the clues to where they are
)

// Options adjust a [Pipeline]. The zero value is the paper's method.
type Options struct {
	System System
	// Threshold is the refusal's probability from which [Auto] chooses System 2.
	// With 0, it does so when the greedy reply is a refusal, as in the paper.
	Threshold float64
	Without   []Part
	// Segment takes every question as a request for a mask, whatever its wording.
	Segment bool
	// ForceMask makes the seg adapter give a mask whenever it is asked for one, as in LISA's evaluation.
	ForceMask bool
	// CoFFT, if set, is System 2 for a question that asks for no mask. It runs on the base model.
	CoFFT *cofft.Pipeline
}

// Check returns an error if the options make no sense.
func (o Options) Check() error {
	for _, part := range o.Without {
		if !slices.Contains([]Part{Proposal, Seg, Missing, Clues}, part) {
			return fmt.Errorf("unknown part %q: FAST can run without proposal, seg, missing or clues", part)
		}
	}
	switch {
	case o.System < Auto || o.System > Two:
		return fmt.Errorf("unknown system %d: use auto, 1 or 2", o.System)
	case !(o.Threshold >= 0 && o.Threshold <= 1):
		return fmt.Errorf("the threshold is %v, and must be a probability from 0 to 1", o.Threshold)
	case o.Segment && slices.Contains(o.Without, Seg):
		return errors.New("segmenting needs the seg adapter, which is left out")
	}
	return nil
}
