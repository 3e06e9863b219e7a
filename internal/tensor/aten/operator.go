package aten

// #cgo noescape fovea_call
// #cgo nocallback fovea_call
// #include <stdlib.h>
// #include "aten.h"
import "C"

import (
	"math"
	"strings"
	"unsafe"

	"github.com/sugarme/gotch/libtch"
)

// Operator is an entry of libtorch's dispatcher.
type Operator struct{ handle unsafe.Pointer }

// FindOperator looks up an operator such as "aten::rms_norm" or "aten::add.Tensor".
func FindOperator(name string) (Operator, bool) {
	base, overload, _ := strings.Cut(name, ".")
	cBase, cOverload := C.CString(base), C.CString(overload)
	defer C.free(unsafe.Pointer(cBase))
	defer C.free(unsafe.Pointer(cOverload))
	handle := C.fovea_find_operator(cBase, cOverload)
	return Operator{handle}, handle != nil
}

// A Word is part of a call's arguments. They cross to C++ together, since a decoding step makes thousands of calls.
type Word C.fovea_word

// AppendArgument adds a handle, a number, a bool, or a list of ints or of tensors. Nil stands for the argument's default.
func AppendArgument(words []Word, argument any) []Word {
	add := func(kind C.fovea_kind, bits uint64) { words = append(words, Word{kind, C.uint64_t(bits)}) }
	switch value := argument.(type) {
	case nil:
		add(C.FOVEA_DEFAULT, 0)
	case libtch.Civalue:
		add(C.FOVEA_VALUE, uint64(uintptr(unsafe.Pointer(value))))
	case libtch.Ctensor:
		add(C.FOVEA_TENSOR, uint64(uintptr(unsafe.Pointer(value))))
	case int:
		add(C.FOVEA_INT, uint64(value))
	case float64:
		add(C.FOVEA_DOUBLE, math.Float64bits(value))
	case bool:
		if add(C.FOVEA_BOOL, 0); value {
			words[len(words)-1].bits = 1
		}
	case []int:
		add(C.FOVEA_INTS, uint64(len(value)))
		for _, item := range value {
			add(C.FOVEA_INT, uint64(item))
		}
	case []libtch.Ctensor:
		add(C.FOVEA_TENSORS, uint64(len(value)))
		for _, item := range value {
			add(C.FOVEA_TENSOR, uint64(uintptr(unsafe.Pointer(item))))
		}
	default:
		panic("aten: an argument has a type that libtorch cannot be given")
	}
	return words
}

// Call runs the operator and returns its first result, which the caller frees: a [libtch.Ctensor] if that
// is wanted, or else a [libtch.Civalue]. Arguments that are left off take their defaults.
func (op Operator) Call(words []Word, wantsTensor bool) (unsafe.Pointer, error) {
	outcome := C.fovea_call(op.handle, (*C.fovea_word)(unsafe.SliceData(words)), C.int(len(words)), C.bool(wantsTensor))
	return outcome.handle, takeError(outcome.error)
}
