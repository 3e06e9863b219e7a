package model

import (
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// projector maps the tower's patch features to the decoder's embeddings.
type projector struct {
	fold                int      // each fold × fold square of patches becomes one cell
	patchNorm, cellNorm *nn.Norm // before and after folding
	layers              []*nn.Linear
	activation          activation // between layers
}

// cells folds features [tiles, patches, width], which have so many patches across, into [cells, fold × fold × width].
func (p *projector) cells(adapter nn.Adapter, features tensor.Tensor, across int) tensor.Tensor {
	x := p.patchNorm.Adapted(adapter, features)
	return x.Reshape(-1, p.fold, across/p.fold, p.fold*features.Size(-1)).Transpose(1, 2).Reshape(-1, p.layers[0].In)
}

// forward turns cells into embeddings [cells, decoder width].
func (p *projector) forward(adapter nn.Adapter, x tensor.Tensor) tensor.Tensor {
	x = p.cellNorm.Adapted(adapter, x)
	for i, layer := range p.layers {
		if i > 0 {
			x = p.activation(x)
		}
		x = layer.Forward(adapter, x)
	}
	return x
}
