package tensor

import (
	"fmt"
	"sync"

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

// call returns the operator's first result, which the caller frees. A nil argument takes its default.
func (op operator) call(arguments ...any) (libtch.Civalue, error) {
	found, ok := op.find()
	if !ok {
		return nil, fmt.Errorf("this libtorch has no operator %s", op.name)
	}
	boxed := make([]libtch.Civalue, len(arguments))
	for i, argument := range arguments {
		if ready, ok := argument.(libtch.Civalue); ok {
			boxed[i] = ready
		} else if boxed[i] = box(argument); boxed[i] != nil {
			defer libtch.AtiFree(boxed[i])
		}
	}
	result, err := found.Call(boxed)
	if err != nil {
		return nil, fmt.Errorf("libtorch: %s: %w", op.name, err)
	}
	return result, nil
}

// apply calls an operator that returns a tensor.
func (t Tensor) apply(op operator, arguments ...any) Tensor {
	result, err := op.call(append([]any{t}, arguments...)...)
	Check(err)
	defer libtch.AtiFree(result)
	return t.device.adopt(libtch.AtiToTensor(result))
}

func box(argument any) libtch.Civalue {
	switch value := argument.(type) {
	case nil:
		return nil
	case Tensor:
		if !value.Exists() {
			return nil
		}
		return libtch.AtiTensor(value.handle)
	case []Tensor:
		return libtch.AtiTensorList(handles(value), len(value))
	case []int:
		return libtch.AtiIntList(int64s(value), len(value))
	case int:
		return libtch.AtiInt(int64(value))
	case float64:
		return libtch.AtiDouble(value)
	case bool:
		return libtch.AtiBool(value)
	}
	panic(fmt.Sprintf("tensor: cannot pass a %T to libtorch", argument))
}

func handles(tensors []Tensor) []libtch.Ctensor {
	all := make([]libtch.Ctensor, len(tensors))
	for i, t := range tensors {
		all[i] = t.handle
	}
	return all
}
