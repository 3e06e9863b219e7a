package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// A Stack is linear layers that take the same input. Unless they are trained, they run as one,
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

// joinedDowns is the transposed first factors of the updates to all of a stack's layers, side by side.
type joinedDowns struct {
	tensor.Tensor
	ranks []int
}

// Freeze lays an adapter's low-rank updates out for inference, and returns the tensors that they then need.
func (w Weights) Freeze(adapter *Adapter) (needed []tensor.Tensor) {
	adapter.downs = map[*Stack]joinedDowns{}
	for _, s := range w.stacks {
		var downs []tensor.Tensor
		var ranks []int
		for _, l := range s.layers {
			if down := adapter.Patches[l].Down; down.Exists() {
				downs, ranks = append(downs, down), append(ranks, down.Size(0))
			}
		}
		if len(downs) < len(s.layers) {
			continue
		}
		joined := tensor.Cat(0, downs...)
		adapter.downs[s] = joinedDowns{joined.Transpose(0, 1), ranks}
		needed = append(needed, adapter.downs[s].Tensor)
		for i, down := range joined.Split(0, ranks) {
			patch := adapter.Patches[s.layers[i]]
			patch.Down = down
			adapter.Patches[s.layers[i]] = patch
		}
	}
	for l, patch := range adapter.Patches {
		if patch.Down.Exists() {
			patch.Up, patch.turned = tensor.Tensor{}, patch.Up.Transpose(0, 1).Contiguous()
			adapter.Patches[l], needed = patch, append(needed, patch.Down, patch.turned)
		}
	}
	return needed
}
