package tensor

import (
	"math"

	"github.com/sugarme/gotch/libtch"
)

var (
	addProduct   = named("aten::addmm_")
	addScalar    = named("aten::add.Scalar")
	binaryLoss   = named("aten::binary_cross_entropy_with_logits")
	addScaledDiv = named("aten::addcdiv")
	vectorNorm   = named("aten::linalg_vector_norm")
	addScaledMul = named("aten::addcmul")
	gelu         = named("aten::gelu")
	layerNorm    = named("aten::layer_norm")
	linear       = named("aten::linear")
	nllLoss      = named("aten::nll_loss")
	rmsNorm      = named("aten::rms_norm")
	scale        = named("aten::mul.Scalar")
	sumAlong     = named("aten::sum.dim_IntList")

	tanhApproximation = constant("tanh")
)

// summed is libtorch's number for the reduction of a loss by adding.
const summed = 2

func (t Tensor) unary(op func(*libtch.Ctensor, libtch.Ctensor)) Tensor {
	op(t.device.slot, t.handle)
	return t.device.result()
}

func (t Tensor) binary(op func(*libtch.Ctensor, libtch.Ctensor, libtch.Ctensor), u Tensor) Tensor {
	op(t.device.slot, t.handle, u.handle)
	return t.device.result()
}

// Add returns t + u.
func (t Tensor) Add(u Tensor) Tensor { return t.binary(libtch.AtgAdd, u) }

// AddInPlace adds u to t, and returns t.
func (t Tensor) AddInPlace(u Tensor) Tensor { return t.binary(libtch.AtgAdd_, u) }

// Mul returns t × u, element by element.
func (t Tensor) Mul(u Tensor) Tensor { return t.binary(libtch.AtgMul, u) }

// AddMul returns t + u × v, element by element.
func (t Tensor) AddMul(u, v Tensor) Tensor {
	libtch.AtgAddcmul(t.device.slot, t.handle, u.handle, v.handle)
	return t.device.result()
}

// Div returns t / u, element by element.
func (t Tensor) Div(u Tensor) Tensor { return t.binary(libtch.AtgDiv, u) }

// Shift returns t + offset.
func (t Tensor) Shift(offset float64) Tensor { return t.apply(addScalar, offset) }

// MatMul multiplies the matrices in the last two dimensions, and broadcasts the others.
func (t Tensor) MatMul(u Tensor) Tensor { return t.binary(libtch.AtgMatmul, u) }

// Scale returns t × factor.
func (t Tensor) Scale(factor float64) Tensor { return t.apply(scale, factor) }

// Dot returns the inner product of two vectors.
func (t Tensor) Dot(u Tensor) Tensor { return t.binary(libtch.AtgDot, u) }

// Sum adds all elements, in float32.
func (t Tensor) Sum() Tensor {
	libtch.AtgSum(t.device.slot, t.handle, int32(Float32))
	return t.device.result()
}

// SumRows adds the entries of the first dimension.
func (t Tensor) SumRows() Tensor { return t.apply(sumAlong, []int{0}) }

// Cos returns each element's cosine.
func (t Tensor) Cos() Tensor { return t.unary(libtch.AtgCos) }

// Sin returns each element's sine.
func (t Tensor) Sin() Tensor { return t.unary(libtch.AtgSin) }

// ReLU returns max(t, 0).
func (t Tensor) ReLU() Tensor { return t.unary(libtch.AtgRelu) }

// Sigmoid returns 1 / (1 + exp(-t)).
func (t Tensor) Sigmoid() Tensor { return t.unary(libtch.AtgSigmoid) }

// SiLU returns t × sigmoid(t).
func (t Tensor) SiLU() Tensor { return t.unary(libtch.AtgSilu) }

// GELU returns the exact Gaussian error linear unit.
func (t Tensor) GELU() Tensor { return t.apply(gelu) }

// TanhGELU returns GELU's approximation by tanh.
func (t Tensor) TanhGELU() Tensor {
	if !t.device.IsCPU() || t.DType() != Float32 || libtch.AtRequiresGrad(t.handle) {
		return t.apply(gelu, tanhApproximation)
	}
	// (1 + tanh u) / 2 is sigmoid 2u, which a CPU works out several times faster.
	slope := 2 * math.Sqrt(2/math.Pi)
	x := t.device.number(slope).apply(addScaledMul, t, t, slope*0.044715)
	return x.binary(libtch.AtgMul_, t).unary(libtch.AtgSigmoid_).binary(libtch.AtgMul_, t)
}

// QuickGELU returns CLIP's approximation of GELU, t × sigmoid(1.702 t).
func (t Tensor) QuickGELU() Tensor { return t.Mul(t.Scale(1.702).unary(libtch.AtgSigmoid_)) }

// Linear returns t·weightᵀ + bias. The bias may be absent.
func (t Tensor) Linear(weight, bias Tensor) Tensor { return t.apply(linear, weight, bias) }

// AddProductInPlace adds factor × u·v to the matrix t, and returns t.
func (t Tensor) AddProductInPlace(u, v Tensor, factor float64) Tensor {
	return t.apply(addProduct, u, v, nil, factor)
}

// LayerNorm normalises the last dimension to zero mean and unit variance, then scales and shifts it.
func (t Tensor) LayerNorm(weight, bias Tensor, eps float64) Tensor {
	return t.apply(layerNorm, weight.Shape(), weight, bias, eps)
}

// RMSNorm normalises the last dimension to unit mean square, then scales it.
func (t Tensor) RMSNorm(weight Tensor, eps float64) Tensor {
	if !t.device.inferring || !t.device.IsCPU() || t.DType() != Float32 {
		return t.apply(rmsNorm, weight.Shape(), weight, eps)
	}
	// A CPU has no kernel for it, and libtorch's own formula takes twice as many calls.
	d, width := t.device, float64(weight.Len())
	length := t.apply(vectorNorm, nil, []int{-1}, true).binary(libtch.AtgHypot_, d.number(math.Sqrt(width*eps)))
	return d.number(0).apply(addScaledDiv, t.Mul(weight), length, math.Sqrt(width))
}

// Dropout zeroes each element with probability p, and scales up the rest.
func (t Tensor) Dropout(p float64) Tensor {
	if p == 0 {
		return t
	}
	libtch.AtgDropout(t.device.slot, t.handle, p, 1)
	return t.device.result()
}

// LogSoftmax turns the last dimension's logits into log-probabilities, in float32.
func (t Tensor) LogSoftmax() Tensor {
	libtch.AtgLogSoftmax(t.device.slot, t.handle, -1, int32(Float32))
	return t.device.result()
}

// CrossEntropy returns the summed loss of logits [rows, classes] against one target a row, in float32.
func (t Tensor) CrossEntropy(targets []int) Tensor {
	return t.LogSoftmax().apply(nllLoss, t.device.FromInts(targets), nil, summed)
}

// BinaryCrossEntropy returns the summed loss of logits against targets of 0 or 1, each times its weight if there are any.
func (t Tensor) BinaryCrossEntropy(targets, weights Tensor) Tensor {
	return t.apply(binaryLoss, targets, weights, nil, summed)
}

// ArgMax returns the index of the largest element along the last dimension.
func (t Tensor) ArgMax() Tensor {
	libtch.AtgArgmax(t.device.slot, t.handle, -1, 0, 0)
	return t.device.result()
}
