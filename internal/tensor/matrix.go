package tensor

import (
	"slices"

	"github.com/sugarme/gotch/libtch"
	"golang.org/x/sys/cpu"
)

var (
	halfPack      = named("quantized::linear_prepack_fp16")
	halfProduct   = named("quantized::linear_dynamic_fp16")
	frozenProduct = named("fovea::frozen_product")
	blockPack     = named("mkldnn::_reorder_linear_weight")
	blockProduct  = named("mkldnn::_linear_pointwise")
	noActivation  = constant("none")
)

// Use says what a frozen weight will do, which decides how it is laid out in memory.
type Use int

// The uses of a frozen weight.
const (
	// Training also multiplies by the transpose, in the backward pass.
	Training Use = iota
	// Encoding multiplies many rows at once, and is bound by arithmetic.
	Encoding
	// EncodingUnpacked is that with a quicker start. In float32, packing halves an encoder's memory and hardly changes its speed.
	EncodingUnpacked
	// Decoding multiplies a few rows at a time, and is bound by reading the weight.
	Decoding
	// DecodingInt8 also rounds the weight to 8 bits, which changes the results.
	DecodingInt8
)

// Matrix is the frozen weight and bias of a linear layer.
type Matrix struct {
	Weight, Bias Stored    // the bias may be empty
	Parts        []*Matrix // in place of those: matrices whose rows are stacked
	Use          Use

	layout             layout
	weight, bias       Tensor
	scales             Tensor
	packed, transposed libtch.Civalue
}

type layout int

const (
	plain layout = iota
	// blocked is oneDNN's own order, which spares it a copy in each product.
	blocked
	// half keeps a 16-bit checkpoint's weights in float16 while the arithmetic stays in float32,
	// so a product reads half the bytes, and copies none. No weight changes by more than 3e-8.
	half
	// quantized is a byte for each weight, and a scale for each row.
	quantized
)

// Apply returns x·weightᵀ + bias.
func (m *Matrix) Apply(x Tensor) Tensor {
	switch m.layout {
	case half:
		if m.transposed != nil {
			return x.apply(frozenProduct, m.packed, m.transposed)
		}
		return x.apply(halfProduct, m.packed)
	case blocked:
		return x.apply(blockProduct, m.packed, m.bias, noActivation)
	case quantized:
		return m.applyInt8(x)
	default:
		return x.Linear(m.weight, m.bias)
	}
}

// Bytes returns the memory that the weight will take, unless it is to be rounded.
func (m *Matrix) Bytes(elements int, onCPU bool, dtype DType) int {
	if m.chooseLayout(onCPU, dtype) == half && m.Use != Training {
		dtype = Float16
	}
	return elements * dtype.Size()
}

// LoadMatrices puts matrices on the device, ready for inputs of the given type.
// It calls loaded once it no longer needs a weight's stored bytes.
func (d *Device) LoadMatrices(matrices []*Matrix, dtype DType, loaded func(Stored)) {
	release := func(m *Matrix) {
		for _, part := range m.parts() {
			loaded(part.Weight)
		}
	}
	for _, m := range matrices {
		m.layout, m.packed, m.transposed = m.chooseLayout(d.IsCPU(), dtype), nil, nil
		if m.parts()[0].Bias.Data != nil {
			m.bias = m.gather(d, dtype, func(part *Matrix) Stored { return part.Bias })
		}
	}
	Check(d.packAll(matrices, dtype, release))
	for _, m := range matrices {
		switch m.layout {
		case plain:
			m.weight = m.load(d, dtype)
		case quantized:
			d.Keeping(func() []Tensor {
				m.weight, m.scales = quantize(m.load(d, Float32))
				return []Tensor{m.weight, m.scales}
			})
		default:
			continue
		}
		release(m)
	}
}

func (m *Matrix) parts() []*Matrix {
	if m.Parts == nil {
		return []*Matrix{m}
	}
	return m.Parts
}

func (m *Matrix) gather(d *Device, dtype DType, of func(part *Matrix) Stored) Tensor {
	return d.Compute(func() Tensor {
		var rows []Tensor
		for _, part := range m.parts() {
			rows = append(rows, d.Load(of(part), dtype))
		}
		return Cat(0, rows...)
	})
}

func (m *Matrix) load(d *Device, dtype DType) Tensor {
	return m.gather(d, dtype, func(part *Matrix) Stored { return part.Weight })
}

func (m *Matrix) chooseLayout(onCPU bool, dtype DType) layout {
	wide := slices.ContainsFunc(m.parts(), func(part *Matrix) bool { return part.Weight.DType != "BF16" && part.Weight.DType != "F16" })
	switch {
	case m.Use == DecodingInt8:
		return quantized
	case !onCPU:
		return plain
	case dtype == Float32 && m.Use != EncodingUnpacked && cpu.X86.HasAVX2 && halfPack.exists() && !wide:
		return half
	case m.Use != Training && (m.Use == Decoding && dtype == Float32 || dtype == BFloat16 && cpu.X86.HasAVX512BF16) && blockPack.exists():
		return blocked
	default:
		return plain
	}
}
