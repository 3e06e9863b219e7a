package tensor

import (
	"fmt"
	"strings"
)

// DType is an element type, numbered as libtorch numbers it.
type DType int32

// The element types in use.
const (
	Uint8    DType = 0
	Int8     DType = 1
	Int32    DType = 3
	Int64    DType = 4
	Float16  DType = 5
	Float32  DType = 6
	Float64  DType = 7
	Bool     DType = 11
	BFloat16 DType = 15
)

var dtypes = map[DType]struct {
	name, stored string // as users and as safetensors write it
	size         int
}{
	Uint8:    {"uint8", "U8", 1},
	Int8:     {"int8", "I8", 1},
	Int32:    {"int32", "I32", 4},
	Int64:    {"int64", "I64", 8},
	Float16:  {"float16", "F16", 2},
	Float32:  {"float32", "F32", 4},
	Float64:  {"float64", "F64", 8},
	Bool:     {"bool", "BOOL", 1},
	BFloat16: {"bfloat16", "BF16", 2},
}

func (t DType) String() string { return dtypes[t].name }

// Size is the number of bytes in one element.
func (t DType) Size() int { return dtypes[t].size }

// IsFloat reports whether the type can hold a weight.
func (t DType) IsFloat() bool { return t == Float16 || t == BFloat16 || t == Float32 }

// DTypeOf returns a stored array's element type.
func DTypeOf(s Stored) (DType, error) {
	for dtype, facts := range dtypes {
		if facts.stored == s.DType {
			return dtype, nil
		}
	}
	return 0, fmt.Errorf("elements of type %s are not supported", s.DType)
}

// ChooseDType reads the name of a type that models can run in. "auto" and "" mean the device's fastest.
func (d *Device) ChooseDType(name string) (DType, error) {
	if name == "" || strings.EqualFold(name, "auto") {
		return d.FastestDType(), nil
	}
	for _, dtype := range []DType{Float32, BFloat16, Float16} {
		if strings.EqualFold(name, dtype.String()) {
			return dtype, nil
		}
	}
	return 0, fmt.Errorf("unknown dtype %q: use auto, float32, bfloat16 or float16", name)
}
