package nn

import (
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Position is a token's place along three axes. Text has the same place on each, and most models read only the first.
type Position = [3]int

// Rotary is rotary position embedding (RoPE), pairing each feature with the one half a head away.
type Rotary struct {
	frequencies []float32 // of each pair
	axes        []int     // that each pair turns with
}

// NewRotary makes the embedding for a head size and a base wavelength.
// Sections, for M-RoPE, count the pairs that turn with each axis.
func NewRotary(headSize int, theta float64, sections ...int) Rotary {
	half := headSize / 2
	r := Rotary{make([]float32, half), make([]int, half)}
	for i := range half {
		r.frequencies[i] = 1 / float32(math.Pow(theta, float64(float32(i)/float32(half))))
	}
	pair := 0
	for axis, count := range sections {
		for range count {
			r.axes[pair], pair = axis, pair+1
		}
	}
	return r
}

// NewAxialRotary makes the embedding of an image's patches. Each of two axes turns half the pairs, at the same frequencies.
func NewAxialRotary(headSize int, theta float64) Rotary {
	r, each := NewRotary(headSize, theta, headSize/4, headSize/4), NewRotary(headSize/2, theta).frequencies
	r.frequencies = slices.Repeat(each, 2)
	return r
}

// Rotation turns the queries or keys of particular tokens.
type Rotation struct {
	cos, sin tensor.Tensor // [tokens, 1, head size]
	half     int
}

// At returns the rotation for tokens at the given positions. Angles are worked out in float32,
// since bfloat16 cannot tell position 256 from 257.
func (r Rotary) At(d *tensor.Device, positions []Position, dtype tensor.DType) Rotation {
	half := len(r.frequencies)
	values := make([]float32, len(positions)*2*half)
	for token, position := range positions {
		for i, frequency := range r.frequencies {
			angle := float32(position[r.axes[i]]) * frequency
			values[2*half*token+i], values[2*half*token+half+i] = -angle, angle // which gives the first half's sines their sign
		}
	}
	angles := d.FromFloats(values, len(positions), 1, 2*half)
	return Rotation{angles.Cos().To(dtype), angles.Sin().To(dtype), half}
}

// Apply rotates x, which is [tokens, heads, head size].
func (r Rotation) Apply(x tensor.Tensor) tensor.Tensor {
	return x.Mul(r.cos).AddMul(x.Roll(-1, r.half), r.sin)
}
