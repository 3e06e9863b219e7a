package model

import (
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestTheResamplerAndItsGradientsMatchPyTorch(t *testing.T) {
	stored, want := fixture.Tensors(fixture.FAST("resampler.safetensors")), fixture.Floats(fixture.FAST("resampler.safetensors"))
	weights := nn.NewWeights(stored)
	r := newResampler(adapter.Resampler{Tokens: 3, Layers: 2, Heads: 2, HeadSize: 6}, 8, 5, weights)
	d := testkit.Must(tensor.Open("auto"))
	defer d.Close()
	testkit.Check(d.Run(func() {
		leaves, grads := map[string]tensor.Tensor{}, map[string]tensor.Tensor{}
		for name, value := range stored {
			grads[name] = d.Zeros(tensor.Float32, value.Shape...)
			leaves[name] = d.Load(value, tensor.Float32).Leaf(grads[name])
		}
		weights.Attach(leaves)
		d.WithGrad(func() {
			output := r.forward(leaves["features"])
			testkit.Near(t, "output", output.Detach().Floats(), want["output"], fixture.Tolerance)
			output.Mul(leaves["probe"]).Sum().Backward()
		})
		for key := range want {
			if name, isGradient := strings.CutPrefix(key, "grad."); isGradient {
				testkit.Near(t, key, grads[name].Floats(), want[key], fixture.Tolerance)
			}
		}
	}))
}
