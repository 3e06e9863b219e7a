package nn

import (
	"cmp"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A Stack is linear layers that take the same input. Unless they are trained, they run as one,
// since a decoding step costs as much in calls as in reading weights.
type Stack struct {
	layers []*Linear
	sizes  []int
	joined *Linear // nil while they run apart
}

// Stack groups layers that have been bound.
func (w Weights) Stack(layers ...*Linear) *Stack {
	s := &Stack{layers: layers}
	for _, l := range layers {
		s.sizes = append(s.sizes, l.Out)
	}
	w.stacks = append(w.stacks, s)
	return s
}

// Forward returns each layer's output.
func (s *Stack) Forward(adapter Adapter, x tensor.Tensor) []tensor.Tensor {
	outputs := make([]tensor.Tensor, len(s.layers))
	if s.joined != nil {
		outputs = s.joined.Forward(adapter, x).Split(1, s.sizes)
	}
	for i, l := range s.layers {
		if s.joined == nil || adapter.Patches[l].Weight.Exists() {
			outputs[i] = l.Forward(adapter, x)
		}
	}
	return outputs
}

// join returns the frozen matrix that stands for the layers'.
func (s *Stack) join() *tensor.Matrix {
	s.joined = &Linear{Frozen: tensor.Matrix{Use: s.layers[0].Frozen.Use}}
	for _, l := range s.layers {
		s.joined.Frozen.Parts = append(s.joined.Frozen.Parts, &l.Frozen)
	}
	return &s.joined.Frozen
}

// joinPatches returns one low-rank update for the layers': their first factors stacked, and their second ones along a diagonal.
func (s *Stack) joinPatches(adapter Adapter) (joined Patch) {
	var downs, ups []tensor.Tensor
	first, width := 0, 0
	for _, size := range s.sizes {
		width += size
	}
	for _, l := range s.layers {
		if patch := adapter.Patches[l]; patch.Down.Exists() && !patch.Weight.Exists() {
			joined.Scale = cmp.Or(joined.Scale, patch.Scale, 1) // so that equal scales round nothing
			up := patch.Up.Device().Zeros(patch.Up.DType(), width, patch.Up.Size(1))
			up.Narrow(0, first, l.Out).CopyFrom(patch.Up.Scale(patch.Scale / joined.Scale))
			downs, ups = append(downs, patch.Down), append(ups, up)
			delete(adapter.Patches, l)
		}
		first += l.Out
	}
	if downs != nil {
		joined.Down, joined.Up = tensor.Cat(0, downs...), tensor.Cat(1, ups...)
	}
	return joined
}

// Freeze lays an adapter's low-rank updates out for inference. The weights must have been loaded.
func (w Weights) Freeze(adapter Adapter) {
	for _, s := range w.stacks {
		if s.joined != nil {
			adapter.Patches[s.joined] = s.joinPatches(adapter)
		}
	}
	for l, patch := range adapter.Patches {
		if patch.Down.Exists() { // a few rows times B is several times faster if B lies by columns
			patch.Up = patch.Up.Transpose(0, 1).Contiguous().Transpose(0, 1)
			adapter.Patches[l] = patch
		}
	}
}

// LowRank lists the factors of the adapter's updates.
func (a Adapter) LowRank() (all []tensor.Tensor) {
	for _, patch := range a.Patches {
		all = append(all, patch.Down, patch.Up)
	}
	return all
}
