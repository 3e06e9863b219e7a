package torchfile

import (
	"errors"
	"fmt"
)

// The functions that torch.load would call, with their arguments.
const (
	rebuildTensor         global = "torch._utils._rebuild_tensor_v2"            // storage, offset, shape, strides, requires_grad, hooks[, flags]
	rebuildTensorWithType global = "torch._utils._rebuild_tensor_v3"            // the same, with a dtype before the flags
	rebuildParameter      global = "torch._utils._rebuild_parameter"            // tensor, requires_grad, hooks
	rebuildParameterState global = "torch._utils._rebuild_parameter_with_state" // the same, and Python attributes
)

const maxDimensions = 16

// dtype is an element type's name in safetensors, and its width in bytes.
type dtype struct {
	name  string
	width int
}

var storageTypes = map[global]dtype{
	"torch.DoubleStorage":   {"F64", 8},
	"torch.FloatStorage":    {"F32", 4},
	"torch.HalfStorage":     {"F16", 2},
	"torch.BFloat16Storage": {"BF16", 2},
	"torch.LongStorage":     {"I64", 8},
	"torch.IntStorage":      {"I32", 4},
	"torch.ShortStorage":    {"I16", 2},
	"torch.CharStorage":     {"I8", 1},
	"torch.ByteStorage":     {"U8", 1},
	"torch.BoolStorage":     {"BOOL", 1},

	"torch.storage.UntypedStorage": {"U8", 1}, // holds the newerTypes
}

// newerTypes have no storage class of their own.
var newerTypes = map[global]dtype{
	"torch.float8_e4m3fn": {"F8_E4M3", 1},
	"torch.float8_e5m2":   {"F8_E5M2", 1},
	"torch.uint16":        {"U16", 2},
	"torch.uint32":        {"U32", 4},
	"torch.uint64":        {"U64", 8},
}

func isKnown(name global) bool {
	switch name {
	case orderedDict, rebuildTensor, rebuildTensorWithType, rebuildParameter, rebuildParameterState:
		return true
	}
	return storageTypes[name] != dtype{} || newerTypes[name] != dtype{}
}

var errDescription = errors.New("its description is malformed")

// viewOf interprets the call that would rebuild a tensor.
func viewOf(value any, records archive) (v view, err error) {
	c, _ := value.(call)
	if c.function == rebuildParameter || c.function == rebuildParameterState {
		c, _ = item[call](c.args, 0)
	}
	if c.function != rebuildTensor && c.function != rebuildTensorWithType {
		return view{}, errors.New("it is not a tensor, and only a flat state dict is read")
	}
	reference, _ := item[persistentID](c.args, 0)
	if v.storage, v.dtype, err = readStorage(reference, records); err != nil {
		return view{}, err
	}
	flagsAt := 6
	if c.function == rebuildTensorWithType {
		name, _ := item[global](c.args, 6)
		v.dtype, flagsAt = newerTypes[name], 7
	}
	if flags, _ := item[dict](c.args, flagsAt); len(flags) > 0 {
		return view{}, errors.New("it is a negated or conjugated view, which is not supported")
	}

	var hasOffset, hasShape, hasStrides bool
	v.offset, hasOffset = item[int](c.args, 1)
	v.shape, hasShape = dimensions(c.args, 2)
	v.strides, hasStrides = dimensions(c.args, 3)
	if !hasOffset || !hasShape || !hasStrides || len(v.shape) != len(v.strides) || v.dtype == (dtype{}) {
		return view{}, errDescription
	}
	return v, v.check()
}

// readStorage follows a reference of the form ("storage", class, key, device, element count).
func readStorage(reference persistentID, records archive) ([]byte, dtype, error) {
	fields, _ := reference.id.(tuple)
	class, _ := item[global](fields, 1)
	key, hasKey := item[string](fields, 2)
	count, hasCount := item[int](fields, 4)
	element, hasType := storageTypes[class]
	if !hasKey || !hasCount || !hasType {
		return nil, dtype{}, errDescription
	}
	data, err := records.read(storageFolder + key)
	if err != nil {
		return nil, dtype{}, err
	}
	if count < 0 || count > len(data)/element.width {
		return nil, dtype{}, fmt.Errorf("its storage claims %d elements of %s, but has %d bytes", count, element.name, len(data))
	}
	return data[:count*element.width], element, nil
}

func item[T any](values tuple, index int) (value T, ok bool) {
	if index < len(values) {
		value, ok = values[index].(T)
	}
	return value, ok
}

// dimensions returns an argument that has one number, not below zero, for each dimension.
func dimensions(args tuple, index int) ([]int, bool) {
	values, ok := item[tuple](args, index)
	if !ok || len(values) > maxDimensions {
		return nil, false
	}
	numbers := make([]int, len(values))
	for i, value := range values {
		if numbers[i], ok = value.(int); !ok || numbers[i] < 0 {
			return nil, false
		}
	}
	return numbers, true
}
