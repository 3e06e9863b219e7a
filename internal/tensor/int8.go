package tensor

import "github.com/sugarme/gotch/libtch"

var (
	byteProduct = named("aten::_weight_int8pack_mm")
	largest     = named("aten::amax")
	atLeast     = named("aten::clamp_min")
)

// quantize rounds each row of a weight to whole multiples, from -127 to 127, of a scale of its own.
func quantize(weight Tensor) (whole, scales Tensor) {
	scales = weight.unary(libtch.AtgAbs).apply(largest, []int{1}).Scale(1.0/127).apply(atLeast, 1e-30).To(BFloat16)
	// A scale's own rounding is under 1/255, which keeps the largest weight within 127.5 of it.
	return weight.Div(scales.To(Float32).Unsqueeze(1)).unary(libtch.AtgRound).To(Int8), scales
}

// applyInt8 has a CPU multiply a few rows by the bytes themselves, which it does only in bfloat16 and
// 16 inputs at a time. Otherwise the weight is widened for the product.
func (m *Matrix) applyInt8(x Tensor) Tensor {
	const fewRows = 48
	return x.device.Compute(func() (y Tensor) {
		if x.device.IsCPU() && x.Size(0) <= fewRows && x.Size(1)%16 == 0 {
			y = x.To(BFloat16).Contiguous().apply(byteProduct, m.weight, m.scales).Like(x)
		} else {
			y = x.Linear(m.weight.Like(x).Mul(m.scales.Like(x).Unsqueeze(1)), Tensor{})
		}
		if m.bias.Exists() {
			y = y.AddInPlace(m.bias)
		}
		return y
	})
}
