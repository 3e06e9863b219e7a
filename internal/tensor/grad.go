package tensor

import (
	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/tensor/aten"
)

var fusedAdamW = named("aten::_fused_adamw_")

// Detach returns a tensor on the same memory that backward passes do not reach.
func (t Tensor) Detach() Tensor { return t.unary(libtch.AtgDetach) }

// Leaf returns a tensor on the same memory at which backward passes stop, adding their result into grad.
func (t Tensor) Leaf(grad Tensor) Tensor {
	libtch.AtgSetRequiresGrad(t.device.slot, t.Detach().handle, 1)
	leaf := t.device.result()
	aten.SetGrad(leaf.handle, grad.handle)
	return leaf
}

// Backward adds the gradient of a single number to the leaves it was computed from.
func (t Tensor) Backward() {
	libtch.AtBackward(t.handle, 0, 0)
	check()
}

// BackwardFrom is Backward for a tensor whose own gradient is known. It does nothing if no leaf lies behind t.
func (t Tensor) BackwardFrom(grad Tensor) {
	if libtch.AtRequiresGrad(t.handle) {
		t.Mul(grad).Sum().Backward()
	}
}

// AdamW holds the settings of one optimizer step.
type AdamW struct {
	Step                  int // from 1
	Rate, WeightDecay     float64
	Beta1, Beta2, Epsilon float64
	GradientDivisor       float64
}

// Update moves the weights and their two running moments, in one pass over memory.
func (a AdamW) Update(weights, grads, means, squares Tensor) {
	d := weights.device
	one := func(t Tensor) []Tensor { return []Tensor{t} }
	scalar := func(value float64) Tensor { return d.FromFloats([]float32{float32(value)}) }
	d.Scope(func() {
		none, err := fusedAdamW.call(one(weights), one(grads), one(means), one(squares), nil, one(scalar(float64(a.Step))),
			a.Rate, a.Beta1, a.Beta2, a.WeightDecay, a.Epsilon, false, false, scalar(a.GradientDivisor))
		Check(err)
		libtch.AtiFree(none)
	})
}
