package tensor

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/tensor/aten"
)

// An operator is called by name through libtorch's dispatcher. It serves where gotch has no
// binding, or one that lacks an argument.
type operator struct {
	name string
	find func() (aten.Operator, bool)
}

func named(name string) operator {
	return operator{name, sync.OnceValues(func() (aten.Operator, bool) { return aten.FindOperator(name) })}
}

func (op operator) exists() bool {
	_, found := op.find()
	return found
}

// constant boxes a string once, since gotch leaks a copy of each string it is given.
func constant(text string) libtch.Civalue { return libtch.AtiString(text) }

// call returns the operator's first result, which the caller frees. A nil or absent argument takes its default.
func (op operator) call(first any, others ...any) (libtch.Civalue, error) {
	result, err := op.dispatch(first, others, false)
	return libtch.Civalue(result), err
}

// apply calls an operator that returns a tensor.
func (t Tensor) apply(op operator, others ...any) Tensor {
	result, err := op.dispatch(t.handle, others, true)
	Check(err)
	return t.device.adopt(libtch.Ctensor(result))
}

func (op operator) dispatch(first any, others []any, wantsTensor bool) (unsafe.Pointer, error) {
	found, ok := op.find()
	if !ok {
		return nil, fmt.Errorf("this libtorch has no operator %s", op.name)
	}
	words := aten.AppendArgument(make([]aten.Word, 0, 16), unwrap(first))
	for _, argument := range others {
		words = aten.AppendArgument(words, unwrap(argument))
	}
	result, err := found.Call(words, wantsTensor)
	if err != nil {
		return nil, fmt.Errorf("libtorch: %s: %w", op.name, err)
	}
	return result, nil
}

func unwrap(argument any) any {
	switch value := argument.(type) {
	case Tensor:
		if !value.Exists() {
			return nil
		}
		return value.handle
	case []Tensor:
		return handles(value)
	}
	return argument
}

func handles(tensors []Tensor) []libtch.Ctensor {
	all := make([]libtch.Ctensor, len(tensors))
	for i, t := range tensors {
		all[i] = t.handle
	}
	return all
}
