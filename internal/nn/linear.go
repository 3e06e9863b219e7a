package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// Linear is a linear layer: a frozen one that an adapter may change, or one of an adapter's own.
type Linear struct {
	Name    string // the module's path in transformers
	In, Out int
	Frozen  tensor.Matrix
	trained Patch
}

// Linear binds a layer from in to out features.
func (w Weights) Linear(name string, in, out int, bias bool) *Linear {
	return w.linear(name, w.take(name+".weight", forInputs(in), out, in), in, out, bias)
}

// TiedLinear binds a layer whose weight is an embedding table.
func (w Weights) TiedLinear(name string, table *Param, in, out int) *Linear {
	return w.linear(name, table.stored, in, out, false)
}

// PatchLinear binds a convolution whose stride equals its kernel, as a layer on flattened patches of a shape.
func (w Weights) PatchLinear(name string, patch []int, out int, bias bool) *Linear {
	in := tensor.Elements(patch)
	weight := w.take(name+".weight", forInputs(in), append([]int{out}, patch...)...)
	weight.Shape = []int{out, in}
	return w.linear(name, weight, in, out, bias)
}

func (w Weights) linear(name string, weight tensor.Stored, in, out int, bias bool) *Linear {
	l := &Linear{Name: w.prefix + name, In: in, Out: out, Frozen: tensor.Matrix{Weight: weight}}
	if bias {
		l.Frozen.Bias = w.take(name+".bias", forInputs(in), out)
	}
	w.linears = append(w.linears, l)
	return l
}

// Apply is Forward with no adapter, on any number of leading dimensions.
func (l *Linear) Apply(x tensor.Tensor) tensor.Tensor { return l.Forward(Adapter{}, x) }

// Forward maps [rows, in] to [rows, out]. An adapter in training keeps float32 master weights,
// which are rounded to x's type here.
func (l *Linear) Forward(adapter Adapter, x tensor.Tensor) tensor.Tensor {
	return l.finish(adapter, x, tensor.Tensor{}, tensor.Tensor{})
}

// finish is Forward given the frozen layer's output y and x·Aᵀ, either of which may be absent.
func (l *Linear) finish(adapter Adapter, x, y, low tensor.Tensor) tensor.Tensor {
	patch, patched := adapter.Patches[l]
	if !patched {
		patch = l.trained
	}
	if patch.Weight.Exists() {
		y = x.Linear(patch.Weight.Like(x), patch.Bias.Like(x))
	} else if !y.Exists() {
		y = l.Frozen.Apply(x)
	}
	if !patch.Down.Exists() {
		return y
	}
	if !low.Exists() {
		low = x.Dropout(adapter.Dropout).Linear(patch.Down.Like(x), tensor.Tensor{})
	}
	if !patch.turned.Exists() {
		patch.turned = patch.Up.Like(x).Transpose(0, 1)
	}
	return y.AddProductInPlace(low, patch.turned, patch.Scale)
}
