package tensor

import "github.com/sugarme/gotch/libtch"

var splitWithSizes = named("aten::split_with_sizes")

// To converts the element type. It copies nothing if the type is already dtype.
func (t Tensor) To(dtype DType) Tensor {
	libtch.AtgTotype(t.device.slot, t.handle, int32(dtype))
	return t.device.result()
}

// Reshape gives the same elements another shape. One size may be -1.
func (t Tensor) Reshape(shape ...int) Tensor {
	libtch.AtgReshape(t.device.slot, t.handle, int64s(shape), len(shape))
	return t.device.result()
}

// Contiguous lays the elements out in order, unless they are already.
func (t Tensor) Contiguous() Tensor { return t.unary(libtch.AtgContiguous) }

// Expand repeats dimensions of size 1 without copying. A size of -1 stays as it is.
func (t Tensor) Expand(shape ...int) Tensor {
	libtch.AtgExpand(t.device.slot, t.handle, int64s(shape), len(shape), 0)
	return t.device.result()
}

// Permute reorders the dimensions.
func (t Tensor) Permute(dims ...int) Tensor {
	libtch.AtgPermute(t.device.slot, t.handle, int64s(dims), len(dims))
	return t.device.result()
}

// Transpose swaps two dimensions.
func (t Tensor) Transpose(a, b int) Tensor {
	libtch.AtgTranspose(t.device.slot, t.handle, int64(a), int64(b))
	return t.device.result()
}

// Narrow views length entries of a dimension, from start on.
func (t Tensor) Narrow(dim, start, length int) Tensor {
	libtch.AtgNarrow(t.device.slot, t.handle, int64(dim), int64(start), int64(length))
	return t.device.result()
}

// Split views consecutive pieces of a dimension. Its backward pass is one copy, where Narrow's is one a piece.
func (t Tensor) Split(dim int, sizes []int) []Tensor {
	if len(sizes) == 1 {
		return []Tensor{t}
	}
	list, err := splitWithSizes.call(t, sizes, dim)
	Check(err)
	defer libtch.AtiFree(list)
	all := make([]libtch.Ctensor, len(sizes))
	libtch.AtiToTensorList(list, &all[0], len(all))
	pieces := make([]Tensor, len(all))
	for i, handle := range all {
		pieces[i] = t.device.adopt(handle)
	}
	return pieces
}

// Cat joins tensors along a dimension.
func Cat(dim int, tensors ...Tensor) Tensor {
	if len(tensors) == 1 {
		return tensors[0]
	}
	d := tensors[0].device
	libtch.AtgCat(d.slot, handles(tensors), len(tensors), int64(dim))
	return d.result()
}

// Roll shifts a dimension cyclically.
func (t Tensor) Roll(dim, shift int) Tensor {
	libtch.AtgRoll(t.device.slot, t.handle, []int64{int64(shift)}, 1, []int64{int64(dim)}, 1)
	return t.device.result()
}

// Rows picks entries of the first dimension.
func (t Tensor) Rows(indices []int) Tensor { return t.Select(0, t.device.FromInts(indices)) }

// Select picks entries of any dimension, by indices that are on the device.
func (t Tensor) Select(dim int, indices Tensor) Tensor {
	libtch.AtgIndexSelect(t.device.slot, t.handle, int64(dim), indices.handle)
	return t.device.result()
}

// WithRows returns a copy in which the given entries of the first dimension are replaced.
func (t Tensor) WithRows(indices []int, rows Tensor) Tensor {
	libtch.AtgIndexCopy(t.device.slot, t.handle, 0, t.device.FromInts(indices).handle, rows.handle)
	return t.device.result()
}

// CopyFrom overwrites the elements.
func (t Tensor) CopyFrom(source Tensor) {
	libtch.AtCopy_(t.handle, source.handle)
	check()
}

// Clear overwrites the elements with zeros.
func (t Tensor) Clear() {
	libtch.AtgZero_(t.device.slot, t.handle)
	t.device.result()
}

// Like converts the element type to u's. An absent tensor stays absent.
func (t Tensor) Like(u Tensor) Tensor {
	if !t.Exists() || t.DType() == u.DType() {
		return t
	}
	return t.To(u.DType())
}

// Unsqueeze inserts a dimension of size 1.
func (t Tensor) Unsqueeze(dim int) Tensor {
	libtch.AtgUnsqueeze(t.device.slot, t.handle, int64(dim))
	return t.device.result()
}

// Squeeze removes a dimension of size 1.
func (t Tensor) Squeeze(dim int) Tensor {
	libtch.AtgSqueezeDim(t.device.slot, t.handle, int64(dim))
	return t.device.result()
}
