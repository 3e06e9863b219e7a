package torchfile

import (
	"fmt"
	"math"
	"slices"
)

// view is a tensor's place in its storage. The offset and the strides count elements.
type view struct {
	storage        []byte
	dtype          dtype
	offset         int
	shape, strides []int
}

// check requires that the length fits an int and that every element is inside the storage.
// The other methods rely on it.
func (v view) check() error {
	length := v.dtype.width
	for _, size := range v.shape {
		if size > math.MaxInt/length {
			return fmt.Errorf("shape %v overflows", v.shape)
		}
		length *= max(size, 1)
	}
	if v.length() > 0 && !v.isInside() {
		return fmt.Errorf("%s %v with offset %d and strides %v leaves its storage of %d bytes",
			v.dtype.name, v.shape, v.offset, v.strides, len(v.storage))
	}
	return nil
}

func (v view) isInside() bool {
	room := len(v.storage)/v.dtype.width - 1 - v.offset // elements after the first
	if v.offset < 0 || room < 0 {
		return false
	}
	for i, size := range v.shape {
		if size > 1 && v.strides[i] > room/(size-1) {
			return false
		}
		room -= (size - 1) * v.strides[i]
	}
	return true
}

// length is the number of bytes that the elements take.
func (v view) length() int {
	length := v.dtype.width
	for _, size := range v.shape {
		length *= size
	}
	return length
}

func (v view) isContiguous() bool {
	stride := 1
	for i, size := range slices.Backward(v.shape) {
		if size > 1 && v.strides[i] != stride {
			return false
		}
		stride *= size
	}
	return true
}

// rowMajor returns the elements in order, and copies them only if the storage has another.
func (v view) rowMajor() []byte {
	switch length := v.length(); {
	case length == 0:
		return []byte{}
	case v.isContiguous():
		return slices.Clip(v.storage[v.offset*v.dtype.width:][:length])
	default:
		return v.gather(make([]byte, 0, length), 0, v.offset)
	}
}

// gather appends the block that starts at an element and spans the dimensions from dim on.
func (v view) gather(out []byte, dim, start int) []byte {
	if dim == len(v.shape) {
		return append(out, v.storage[start*v.dtype.width:][:v.dtype.width]...)
	}
	for i := range v.shape[dim] {
		out = v.gather(out, dim+1, start+i*v.strides[dim])
	}
	return out
}
