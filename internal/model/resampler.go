package model

import (
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// resampler is a Perceiver: a few learned tokens read the patches of a close-up, and stand for it in the prompt.
type resampler struct {
	heads         int
	latents       *nn.Param
	before, after *nn.Norm
	layers        []resamplerLayer
	output        *nn.Linear
}

type resamplerLayer struct {
	patchNorm, latentNorm, mlpNorm *nn.Norm
	query, key, value, output      *nn.Linear
	up, down                       *nn.Linear
}

func newResampler(c adapter.Resampler, width, out int, w nn.Weights) *resampler {
	const eps = 1e-5
	inner := c.Heads * c.HeadSize
	r := &resampler{
		heads:   c.Heads,
		latents: w.Param("latents", c.Tokens, width),
		before:  w.LayerNorm("input_norm", width, eps),
		after:   w.LayerNorm("norm", width, eps),
		output:  w.Linear("proj", width, out, true),
	}
	for i := range c.Layers {
		layer := w.In("layers", i)
		r.layers = append(r.layers, resamplerLayer{
			patchNorm:  layer.LayerNorm("patch_norm", width, eps),
			latentNorm: layer.LayerNorm("latent_norm", width, eps),
			query:      layer.Linear("q", width, inner, false),
			key:        layer.Linear("k", width, inner, false),
			value:      layer.Linear("v", width, inner, false),
			output:     layer.Linear("o", inner, width, false),
			mlpNorm:    layer.LayerNorm("mlp_norm", width, eps),
			up:         layer.Linear("up", width, 4*width, false),
			down:       layer.Linear("down", 4*width, width, false),
		})
	}
	return r
}

// forward turns features [images, patches, width] into embeddings [images × tokens, decoder width].
func (r *resampler) forward(features tensor.Tensor) tensor.Tensor {
	patches := r.before.Forward(features)
	x := r.latents.Like(features).Unsqueeze(0).Expand(features.Size(0), -1, -1)
	for _, layer := range r.layers {
		h := layer.latentNorm.Forward(x)
		seen := tensor.Cat(1, layer.patchNorm.Forward(patches), h) // the latents also read each other
		x = x.Add(layer.output.Apply(nn.AttendAll(r.heads, layer.query.Apply(h), layer.key.Apply(seen), layer.value.Apply(seen))))
		x = x.Add(layer.down.Apply(layer.up.Apply(layer.mlpNorm.Forward(x)).GELU()))
	}
	return r.output.Apply(r.after.Forward(x)).Reshape(-1, r.output.Out)
}
