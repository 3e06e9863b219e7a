package tensor

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/tensor/aten"
)

// Tensor is a handle to an array on a device. The zero Tensor stands for an absent one, such as no bias.
type Tensor struct {
	handle libtch.Ctensor
	device *Device
}

// Zeros makes a tensor of zeros.
func (d *Device) Zeros(dtype DType, shape ...int) Tensor {
	libtch.AtgZeros(d.slot, int64s(shape), len(shape), int32(dtype), d.index)
	return d.result()
}

// Empty makes a tensor that must be written before it is read. On a CPU, what is never written takes no memory.
func (d *Device) Empty(dtype DType, shape ...int) Tensor {
	libtch.AtgEmpty(d.slot, int64s(shape), len(shape), int32(dtype), d.index)
	return d.result()
}

// Identity makes the float32 identity matrix.
func (d *Device) Identity(size int) Tensor {
	libtch.AtgEye(d.slot, int64(size), int32(Float32), d.index)
	return d.result()
}

// Stored is an array in host memory, such as a weight in a mapped file.
type Stored = safetensors.Entry

// StoreFloats views values as a Stored.
func StoreFloats(values []float32, shape ...int) Stored {
	return store(Float32, values, shape...)
}

// StoreBytes views raw elements as a Stored.
func StoreBytes(data []byte, dtype DType, shape ...int) Stored { return store(dtype, data, shape...) }

func store[T any](dtype DType, values []T, shape ...int) Stored {
	return Stored{DType: dtypes[dtype].stored, Shape: shape, Data: asBytes(values)}
}

// Load copies an array to the device, converting it to dtype on the way.
func (d *Device) Load(s Stored, dtype DType) Tensor {
	stored, err := DTypeOf(s)
	Check(err)
	if want := Elements(s.Shape) * stored.Size(); len(s.Data) != want {
		Check(fmt.Errorf("a %v tensor of shape %v needs %d bytes, not %d", s.DType, s.Shape, want, len(s.Data)))
	}
	var pinned runtime.Pinner
	pinned.Pin(unsafe.SliceData(s.Data))
	defer pinned.Unpin()
	return d.Compute(func() Tensor {
		view, err := aten.ViewBytes(s.Data, int64s(s.Shape), int32(stored))
		Check(err)
		source, nonBlocking := d.adopt(view).staged(len(s.Data))
		libtch.AtgToDevice(d.slot, source.handle, d.index, int32(dtype), nonBlocking, 1)
		return d.result()
	})
}

// Restore is [Device.Load] in the array's own type.
func (d *Device) Restore(s Stored) Tensor {
	dtype, _ := DTypeOf(s) // Load reports an unknown one
	return d.Load(s, dtype)
}

// FromFloats copies values into a float32 tensor.
func (d *Device) FromFloats(values []float32, shape ...int) Tensor {
	return d.Load(StoreFloats(values, shape...), Float32)
}

// number returns a float32 constant, which lasts as long as the device. No backward pass may need it.
func (d *Device) number(value float64) Tensor {
	if d.numbers[value] == nil {
		d.Scope(func() { d.numbers[value] = libtch.AtShallowClone(d.FromFloats([]float32{float32(value)}).handle) })
	}
	return Tensor{d.numbers[value], d}
}

// FromDoubles copies values into a float64 vector.
func (d *Device) FromDoubles(values []float64) Tensor {
	return d.Load(store(Float64, values, len(values)), Float64)
}

// FromInts copies values into a vector of indices.
func (d *Device) FromInts(values []int) Tensor {
	return d.Load(store(Int64, values, len(values)), Int64)
}

// Store copies the tensor to the host as it is.
func (t Tensor) Store() Stored {
	s := store(t.DType(), make([]byte, t.Len()*t.DType().Size()), t.Shape()...)
	t.copyOut(s.Data)
	return s
}

// Floats copies the elements to the host.
func (t Tensor) Floats() []float32 { return toSlice[float32](t, Float32) }

// Doubles copies the elements to the host.
func (t Tensor) Doubles() []float64 { return toSlice[float64](t, Float64) }

// Ints copies the elements to the host.
func (t Tensor) Ints() []int { return toSlice[int](t, Int64) }

// Item returns the only element.
func (t Tensor) Item() float64 { return t.Doubles()[0] }

func toSlice[T any](t Tensor, dtype DType) []T {
	values := make([]T, t.Len())
	t.device.Scope(func() { t.To(dtype).copyOut(asBytes(values)) })
	return values
}

func (t Tensor) copyOut(data []byte) {
	size := t.DType().Size()
	libtch.AtCopyData(t.handle, unsafe.Pointer(unsafe.SliceData(data)), uint(len(data)/size), uint(size))
	check()
}

// Exists is false for the zero Tensor.
func (t Tensor) Exists() bool { return t.handle != nil }

// Device returns the device that holds the tensor.
func (t Tensor) Device() *Device { return t.device }

// DType returns the element type.
func (t Tensor) DType() DType { return DType(libtch.AtScalarType(t.handle)) }

// Shape returns the size of each dimension.
func (t Tensor) Shape() []int {
	shape := make([]int, libtch.AtDim(t.handle))
	libtch.AtShape(t.handle, unsafe.Pointer(unsafe.SliceData(shape)))
	return shape
}

// Size returns the size of one dimension. Negative ones count from the last.
func (t Tensor) Size(dim int) int {
	shape := t.Shape()
	if dim < 0 {
		dim += len(shape)
	}
	return shape[dim]
}

// Len returns the number of elements.
func (t Tensor) Len() int { return Elements(t.Shape()) }

// Elements returns the number of elements in a shape.
func Elements(shape []int) int {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return count
}

func asBytes[T any](values []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(element)))
}

// int64s reinterprets a slice: libtorch runs on 64-bit machines only.
func int64s(values []int) []int64 {
	return unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
}
