package nn

import "github.com/fovea-vlm/fovea/internal/tensor"

// Norm normalises each row: by its root mean square, or with a bias by its mean and variance.
type Norm struct {
	weight, bias *Param
	eps          float64
}

// RMSNorm binds a root-mean-square norm.
func (w Weights) RMSNorm(name string, width int, eps float64) *Norm {
	return &Norm{weight: w.param(name+".weight", constant(1), width), eps: eps}
}

// LayerNorm binds a layer norm.
func (w Weights) LayerNorm(name string, width int, eps float64) *Norm {
	return &Norm{weight: w.param(name+".weight", constant(1), width), bias: w.param(name+".bias", constant(0), width), eps: eps}
}

// Forward normalises x. A nil Norm, for a model that has none in this place, returns x.
func (n *Norm) Forward(x tensor.Tensor) tensor.Tensor { return n.Adapted(Adapter{}, x) }

// Adapted is Forward with any weights that an adapter has in place of the norm's.
func (n *Norm) Adapted(adapter Adapter, x tensor.Tensor) tensor.Tensor {
	switch {
	case n == nil:
		return x
	case n.bias == nil:
		return x.RMSNorm(adapter.valueOf(n.weight).Like(x), n.eps)
	default:
		return x.LayerNorm(adapter.valueOf(n.weight).Like(x), adapter.valueOf(n.bias).Like(x), n.eps)
	}
}
