package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// A Stack is linear layers that take the same input. Unless a backward pass may follow, they run as one,
// since a decoding step costs as much in calls as in reading weights.
type Stack struct {
	layers []*Linear
	sizes  []int
	joined *tensor.Matrix // nil while they run apart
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
	outputs, lows := make([]tensor.Tensor, len(s.layers)), make([]tensor.Tensor, len(s.layers))
	if s.joined != nil {
		outputs = s.joined.Apply(x).Split(1, s.sizes)
	}
	if downs, joined := adapter.downs[s]; joined {
		lows = x.MatMul(downs.Tensor).Split(1, downs.ranks)
	}
	for i, l := range s.layers {
		outputs[i] = l.finish(adapter, x, outputs[i], lows[i])
	}
	return outputs
}

// join returns the frozen matrix that stands for the layers'.
func (s *Stack) join() *tensor.Matrix {
	s.joined = &tensor.Matrix{Use: s.layers[0].Frozen.Use}
	for _, l := range s.layers {
		s.joined.Parts = append(s.joined.Parts, &l.Frozen)
	}
	return s.joined
}
