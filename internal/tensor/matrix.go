package tensor

import (
	"runtime"

	"github.com/sugarme/gotch/libtch"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/cpu"
)

var (
	halfPack     = named("quantized::linear_prepack_fp16")
	halfProduct  = named("quantized::linear_dynamic_fp16")
	blockPack    = named("mkldnn::_reorder_linear_weight")
	blockProduct = named("mkldnn::_linear_pointwise")
	noActivation = constant("none")
)

// Use says what a frozen weight will do, which decides how it is laid out in memory.
type Use int

// The uses of a frozen weight.
const (
	// Training needs a backward pass, which packed layouts lack.
	Training Use = iota
	// Encoding multiplies many rows at once, and is bound by arithmetic.
	Encoding
	// Decoding multiplies a few rows at a time, and is bound by reading the weight.
	Decoding
)

// Matrix is the frozen weight and bias of a linear layer.
type Matrix struct {
	Weight, Bias Stored // the bias may be empty
	Use          Use

	layout       layout
	weight, bias Tensor
	packed       libtch.Civalue
}

type layout int

const (
	plain layout = iota
	// blocked is oneDNN's own order, which spares it a copy in each product.
	blocked
	// half keeps a 16-bit checkpoint's weights in float16 while the arithmetic stays in float32,
	// so a product reads half the bytes. No weight changes by more than 3e-8.
	half
)

// Apply returns x·weightᵀ + bias.
func (m *Matrix) Apply(x Tensor) Tensor {
	switch m.layout {
	case half:
		return x.apply(halfProduct, m.packed)
	case blocked:
		return x.apply(blockProduct, m.packed, m.bias, noActivation)
	default:
		return x.Linear(m.weight, m.bias)
	}
}

// LoadMatrices puts matrices on the device, ready for inputs of the given type.
// It calls loaded once it no longer needs a matrix's stored bytes.
func (d *Device) LoadMatrices(matrices []*Matrix, dtype DType, loaded func(*Matrix)) {
	var packers errgroup.Group // packing is slow, and uses one thread
	packers.SetLimit(d.threads)
	defer func() {
		err := packers.Wait()
		for _, m := range matrices {
			if m.packed != nil {
				d.values = append(d.values, m.packed)
			}
		}
		Check(err)
	}()
	for _, m := range matrices {
		m.layout, m.packed = d.chooseLayout(m, dtype), nil
		if m.Bias.Data != nil {
			m.bias = d.Load(m.Bias, dtype)
		}
		if m.layout == plain {
			m.weight = d.Load(m.Weight, dtype)
			loaded(m)
			continue
		}
		packers.Go(func() error {
			defer loaded(m)
			return Catch(func() { m.pack(dtype) })
		})
	}
}

func (d *Device) chooseLayout(m *Matrix, dtype DType) layout {
	decodesFloat32 := m.Use == Decoding && dtype == Float32
	switch {
	case !d.IsCPU() || m.Use == Training:
		return plain
	case decodesFloat32 && (m.Weight.DType == "BF16" || m.Weight.DType == "F16") && cpu.X86.HasAVX2 && halfPack.exists():
		return half
	case (decodesFloat32 || dtype == BFloat16 && cpu.X86.HasAVX512BF16) && blockPack.exists():
		return blocked
	default:
		return plain
	}
}

// pack runs beside the device's thread, so it keeps its temporary tensors on a device of its own.
func (m *Matrix) pack(dtype DType) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	scratch := &Device{index: host, slot: new(libtch.Ctensor)}
	scratch.Scope(func() {
		const largestHalf = 65504
		var err error
		weight := scratch.Load(m.Weight, dtype)
		if m.layout == half && weight.unary(libtch.AtgAbs).unary(libtch.AtgMax).Item() <= largestHalf {
			m.packed, err = halfPack.call(weight, m.bias)
		} else {
			m.layout = blocked
			m.packed, err = blockPack.call(weight)
		}
		Check(err)
	})
}
