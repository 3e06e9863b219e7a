// Package nn holds the layers that every model family is built from, and binds them to a checkpoint's weights.
package nn

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Weights binds layers to stored tensors by name, and loads them later. Binding reads no data, so
// every missing, unused or mis-shaped tensor is known before the slow part starts.
type Weights struct {
	prefix string
	random *rand.Rand // draws missing tensors; nil makes them problems
	*binding
}

type binding struct {
	stored   map[string]tensor.Stored
	used     map[string]bool
	skipped  []string
	elements int
	problems []error
	params   []*Param
	linears  []*Linear
	stacks   []*Stack
}

// Param is a tensor of a layer. It exists once its Weights are loaded or attached.
type Param struct {
	tensor.Tensor
	Name   string
	stored tensor.Stored
	sparse bool // only a few rows are read at a time
}

// StoredShape returns the shape, before the tensor exists too.
func (p *Param) StoredShape() []int { return p.stored.Shape }

// NewWeights starts binding a checkpoint's tensors.
func NewWeights(stored map[string]tensor.Stored) Weights {
	return Weights{binding: &binding{stored: stored, used: map[string]bool{}}}
}

// In narrows names to a module, such as In("layers", 3).
func (w Weights) In(path ...any) Weights {
	for _, name := range path {
		w.prefix += fmt.Sprint(name) + "."
	}
	return w
}

// Has reports whether the checkpoint holds a tensor.
func (w Weights) Has(name string) bool {
	_, ok := w.stored[w.prefix+name]
	return ok
}

// Skip declares that a module is never run, so its tensors may be present or not.
func (w Weights) Skip(path ...any) { w.skipped = append(w.skipped, w.In(path...).prefix) }

// Skipped reports whether a tensor belongs to a module that is never run.
func (w Weights) Skipped(name string) bool {
	return slices.ContainsFunc(w.skipped, func(prefix string) bool { return strings.HasPrefix(name+".", prefix) })
}

// Param binds a tensor.
func (w Weights) Param(name string, shape ...int) *Param {
	return w.param(name, standardNormal, shape...)
}

// Kernel binds a tensor of a layer that has the given number of inputs.
func (w Weights) Kernel(name string, inputs int, shape ...int) *Param {
	return w.param(name, forInputs(inputs), shape...)
}

func (w Weights) param(name string, fresh start, shape ...int) *Param {
	param := &Param{Name: w.prefix + name, stored: w.take(name, fresh, shape...)}
	w.params = append(w.params, param)
	return param
}

// Table binds an embedding table. It is never widened, so its rows may need converting.
func (w Weights) Table(name string, rows, width int) *Param {
	table := w.Param(name+".weight", rows, width)
	table.sparse = true
	return table
}

func (w Weights) take(name string, fresh start, shape ...int) tensor.Stored {
	if w.random != nil && !w.Has(name) {
		w.stored[w.prefix+name] = fresh.draw(w.random, shape...)
	}
	name = w.prefix + name
	stored, ok := w.stored[name]
	w.used[name] = true
	w.elements += tensor.Elements(shape)
	if !ok {
		w.problems = append(w.problems, fmt.Errorf("missing tensor %s", name))
	} else if err := CheckWeight(name, stored, shape...); err != nil {
		w.problems = append(w.problems, err)
	}
	return stored
}

// Plausible guards the numbers in a config that are divided by or looped over before any tensor confirms them.
func Plausible(counts ...int) bool {
	return !slices.ContainsFunc(counts, func(count int) bool { return count < 1 || count > 4096 })
}

// CheckWeight returns an error unless a stored tensor holds floating-point numbers in the given shape.
func CheckWeight(name string, stored tensor.Stored, shape ...int) error {
	if dtype, _ := tensor.DTypeOf(stored); !dtype.IsFloat() {
		return fmt.Errorf("tensor %s holds %s elements, which are not supported", name, stored.DType)
	}
	if !slices.Equal(stored.Shape, shape) {
		return fmt.Errorf("tensor %s has shape %v, not %v", name, stored.Shape, shape)
	}
	return nil
}

// Problems lists the missing, mis-shaped and unused tensors.
func (w Weights) Problems() []error {
	problems := slices.Clone(w.problems)
	for _, name := range slices.Sorted(maps.Keys(w.stored)) {
		if !w.used[name] && !w.Skipped(name) {
			problems = append(problems, fmt.Errorf("unused tensor %s", name))
		}
	}
	return problems
}

// Count returns the number of weights that were bound, whether or not the checkpoint has them.
func (w Weights) Count() int { return w.elements }

// Bound returns the stored tensors in use under this module, by name.
func (w Weights) Bound() map[string]tensor.Stored {
	bound := map[string]tensor.Stored{}
	for name := range w.used {
		if strings.HasPrefix(name, w.prefix) {
			bound[name] = w.stored[name]
		}
	}
	return bound
}

// Linears returns the linear layers under this module, in the order they were bound.
func (w Weights) Linears() []*Linear {
	return slices.DeleteFunc(slices.Clone(w.linears), func(l *Linear) bool { return !strings.HasPrefix(l.Name, w.prefix) })
}

// Params returns the tensors under this module that are not those of linear layers.
func (w Weights) Params() []*Param {
	return slices.DeleteFunc(slices.Clone(w.params), func(p *Param) bool { return !strings.HasPrefix(p.Name, w.prefix) })
}

func (p *Param) keptAs(dtype tensor.DType) tensor.DType {
	if stored, _ := tensor.DTypeOf(p.stored); p.sparse && stored.Size() < dtype.Size() {
		return stored
	}
	return dtype
}

// Bytes returns the memory that [Weights.Load] will take for training.
func (w Weights) Bytes(onCPU bool, dtype tensor.DType) (bytes int) {
	for _, param := range w.params {
		bytes += tensor.Elements(param.stored.Shape) * param.keptAs(dtype).Size()
	}
	for _, linear := range w.linears {
		bytes += linear.Frozen.Bytes(linear.In*linear.Out, onCPU, dtype)
	}
	return bytes
}

// Load puts everything that was bound on a device. It calls copied for each tensor whose stored
// bytes have been read, possibly from another goroutine.
func (w Weights) Load(d *tensor.Device, dtype tensor.DType, copied func(tensor.Stored)) {
	for _, param := range w.params {
		param.Tensor = d.Load(param.stored, param.keptAs(dtype))
		copied(param.stored)
	}
	var matrices []*tensor.Matrix
	joined := map[*Linear]bool{}
	for _, s := range w.stacks {
		if s.layers[0].Frozen.Use != tensor.Training {
			matrices = append(matrices, s.join())
			for _, l := range s.layers {
				joined[l] = true
			}
		}
	}
	for _, l := range w.linears {
		if !joined[l] {
			matrices = append(matrices, &l.Frozen)
		}
	}
	d.LoadMatrices(matrices, dtype, copied)
}

// Attach takes the place of Load for layers that are trained: it gives them tensors that are already on a device.
func (w Weights) Attach(tensors map[string]tensor.Tensor) {
	for _, param := range w.params {
		param.Tensor = tensors[param.Name]
	}
	for _, l := range w.linears {
		l.trained = Patch{Weight: tensors[l.Name+".weight"], Bias: tensors[l.Name+".bias"]}
	}
}

// Expect says what the linear layers under this module will be used for. Call it before Load.
func (w Weights) Expect(use tensor.Use) {
	for _, linear := range w.Linears() {
		linear.Frozen.Use = use
	}
}
