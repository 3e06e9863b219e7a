package model

import (
	"math/rand/v2"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A Pass says how a training pass runs.
type Pass struct {
	// Recomputed is how many of the first layers keep only their input, and are run again on the way back.
	Recomputed int
	// Seed decides the dropout. Each layer draws from its own stream, so that a second run of it drops the same.
	Seed uint64
}

// Backpropagate runs the model, and adds the gradients of its trained weights. A call of head takes the final
// hidden states of the chosen rows, and returns the loss's gradient there. It runs on the device, and frees nothing.
func (v *Variant) Backpropagate(attention nn.Attention, in Input, rows []int, pass Pass, head func(hidden tensor.Tensor) (grad tensor.Tensor)) {
	d, decoder := v.Device, v.Decoder
	layer := decoder.layerAt(v.Changes, attention, decoder.rotary.At(d, in.Positions, v.DType), decoder.Layers-1, rows)
	run := func(i int, x tensor.Tensor) tensor.Tensor {
		if v.Changes.Dropout > 0 {
			d.Seed(rand.NewPCG(pass.Seed, uint64(i)).Uint64())
		}
		return layer(i, x)
	}

	var embedded tensor.Tensor
	d.WithGrad(func() { embedded = d.Compute(func() tensor.Tensor { return v.embed(in) }) })
	inputs := []tensor.Tensor{embedded}
	for i := range pass.Recomputed {
		inputs = append(inputs, d.Compute(func() tensor.Tensor { return run(i, inputs[i]) }))
	}

	// back sends a gradient through the layers from first on, and returns that of their input if any earlier layer needs it.
	back := func(first int, forward func(x tensor.Tensor) (y, grad tensor.Tensor)) (inputGrad tensor.Tensor) {
		x := inputs[first]
		if inputGrad = x; first > 0 {
			inputGrad = d.Zeros(x.DType(), x.Shape()...)
			x = x.Leaf(inputGrad)
		}
		d.WithGrad(func() {
			y, grad := forward(x)
			y.BackwardFrom(grad)
		})
		return inputGrad
	}
	grad := back(pass.Recomputed, func(x tensor.Tensor) (tensor.Tensor, tensor.Tensor) {
		hidden := d.Compute(func() tensor.Tensor {
			x = tensor.Chain(x, decoder.Layers-pass.Recomputed, func(i int, x tensor.Tensor) tensor.Tensor { return run(pass.Recomputed+i, x) })
			return decoder.norm.Forward(x)
		})
		return hidden, head(hidden)
	})
	tensor.Chain(grad, pass.Recomputed, func(done int, grad tensor.Tensor) tensor.Tensor {
		i := pass.Recomputed - 1 - done
		return back(i, func(x tensor.Tensor) (tensor.Tensor, tensor.Tensor) {
			return d.Compute(func() tensor.Tensor { return run(i, x) }), grad
		})
	})
}
