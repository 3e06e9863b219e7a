package nn

import (
	"math"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Rotary is rotary position embedding (RoPE), pairing each feature with the one half a head away.
type Rotary struct {
	frequencies []float32 // [head size]; negative in the first half, which gives its sines their sign
}

// NewRotary makes the embedding for a head size and a base wavelength.
func NewRotary(headSize int, theta float64) Rotary {
	half := headSize / 2
	frequencies := make([]float32, headSize)
	for i := range half {
		frequency := 1 / float32(math.Pow(theta, float64(float32(i)/float32(half))))
		frequencies[i], frequencies[half+i] = -frequency, frequency
	}
	return Rotary{frequencies}
}

// Rotation turns the queries or keys of particular tokens.
type Rotation struct {
	cos, sin tensor.Tensor // [tokens, 1, head size]
	half     int
}

// At returns the rotation for tokens at the given positions. Angles are worked out in float32,
// since bfloat16 cannot tell position 256 from 257.
func (r Rotary) At(d *tensor.Device, positions []int, dtype tensor.DType) Rotation {
	size := len(r.frequencies)
	angles := d.FromInts(positions).Reshape(-1, 1, 1).Mul(d.FromFloats(r.frequencies, size))
	return Rotation{angles.Cos().To(dtype), angles.Sin().To(dtype), size / 2}
}

// Apply rotates x, which is [tokens, heads, head size].
func (r Rotation) Apply(x tensor.Tensor) tensor.Tensor {
	return x.Mul(r.cos).AddMul(x.Roll(-1, r.half), r.sin)
}
