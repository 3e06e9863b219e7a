package model

import (
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// projector maps the tower's patch features to the decoder's embeddings.
type projector struct {
	fold       int // each fold × fold square of patches becomes one token
	layers     []*nn.Linear
	activation activation // between layers
}

// forward turns features [tiles, side × side, width] into embeddings [tiles × tokens, decoder width].
func (p *projector) forward(adapter nn.Adapter, features tensor.Tensor, side int) tensor.Tensor {
	folded := side / p.fold
	x := features.Reshape(-1, p.fold, folded, p.fold*features.Size(-1)).Transpose(1, 2).Reshape(-1, p.layers[0].In)
	for i, layer := range p.layers {
		if i > 0 {
			x = p.activation(x)
		}
		x = layer.Forward(adapter, x)
	}
	return x
}
