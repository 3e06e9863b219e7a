package nn

import (
	"math"
	"math/rand/v2"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// OrFresh returns a binder that draws the tensors it does not find, as PyTorch starts each kind of layer.
func (w Weights) OrFresh(random *rand.Rand) Weights {
	w.random = random
	return w
}

// A start is the distribution of a fresh tensor's values.
type start func(*rand.Rand) float64

var standardNormal start = (*rand.Rand).NormFloat64

func constant(value float64) start { return func(*rand.Rand) float64 { return value } }

// forInputs starts a layer that has this many inputs.
func forInputs(count int) start {
	bound := 1 / math.Sqrt(float64(count))
	return func(random *rand.Rand) float64 { return (2*random.Float64() - 1) * bound }
}

func (s start) draw(random *rand.Rand, shape ...int) tensor.Stored {
	values := make([]float32, tensor.Elements(shape))
	for i := range values {
		values[i] = float32(s(random))
	}
	return tensor.StoreFloats(values, shape...)
}

// FreshMatrix draws the weight of a linear layer.
func FreshMatrix(random *rand.Rand, in, out int) tensor.Stored {
	return forInputs(in).draw(random, out, in)
}
