package sam

import (
	"errors"
	"math"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

const (
	decoderModule = "mask_decoder"
	narrowing     = 2 // of the width, in attention between tokens and the image
	finalEps      = 1e-5
)

// Decoder is SAM's mask decoder. It gives the single mask, and not the three for ambiguous prompts.
type Decoder struct {
	iouToken, maskTokens *nn.Param
	layers               []twoWayLayer
	finalAttention       attention
	finalNorm            *nn.Norm
	upscale1, upscale2   upscale
	upscaleNorm          *nn.Norm
	classifier           [3]*nn.Linear // makes each pixel's linear classifier from the mask token
}

// A twoWayLayer lets the tokens read the image, and then the image read the tokens.
type twoWayLayer struct {
	amongTokens, toImage, toTokens attention
	up, down                       *nn.Linear
	norms                          [4]*nn.Norm
}

type attention struct {
	heads                     int
	query, key, value, output *nn.Linear
}

// upscale is a transposed convolution that makes four pixels of one.
type upscale struct{ kernel, bias *nn.Param }

// CheckHead returns an error unless a mask decoder can have these sizes.
func CheckHead(c adapter.MaskHead) error {
	if !nn.Plausible(c.Width, c.Layers, c.Heads, c.MaskTokens) || c.MLPWidth < 1 || c.Width%8 != 0 || c.Width%(narrowing*c.Heads) != 0 {
		return errors.New("the mask decoder's sizes do not describe a model")
	}
	return nil
}

// NewDecoder binds a mask decoder.
func NewDecoder(c adapter.MaskHead, w nn.Weights) *Decoder {
	w = w.In(decoderModule)
	w.Skip("iou_prediction_head")
	for unused := 1; unused < c.MaskTokens; unused++ {
		w.Skip("output_hypernetworks_mlps", unused)
	}
	newAttention := func(w nn.Weights, inner int) attention {
		return attention{
			c.Heads, w.Linear("q_proj", c.Width, inner, true), w.Linear("k_proj", c.Width, inner, true),
			w.Linear("v_proj", c.Width, inner, true), w.Linear("out_proj", inner, c.Width, true),
		}
	}
	newUpscale := func(w nn.Weights, in, out int) upscale {
		return upscale{w.Kernel("weight", 4*out, in, out, 2, 2), w.Kernel("bias", 4*out, out)}
	}
	transformer, mlp := w.In("transformer"), w.In("output_hypernetworks_mlps", 0)
	d := &Decoder{
		iouToken:       w.Param("iou_token.weight", 1, c.Width),
		maskTokens:     w.Param("mask_tokens.weight", c.MaskTokens, c.Width),
		finalAttention: newAttention(transformer.In("final_attn_token_to_image"), c.Width/narrowing),
		finalNorm:      transformer.LayerNorm("layer_norm_final_attn", c.Width, finalEps),
		upscale1:       newUpscale(w.In("upscale_conv1"), c.Width, c.Width/4),
		upscaleNorm:    w.LayerNorm("upscale_layer_norm", c.Width/4, fixedEps),
		upscale2:       newUpscale(w.In("upscale_conv2"), c.Width/4, c.Width/8),
		classifier: [3]*nn.Linear{
			mlp.Linear("proj_in", c.Width, c.Width, true),
			mlp.Linear("layers.0", c.Width, c.Width, true),
			mlp.Linear("proj_out", c.Width, c.Width/8, true),
		},
	}
	for i := range c.Layers {
		layer := transformer.In("layers", i)
		norm := func(name string) *nn.Norm { return layer.LayerNorm(name, c.Width, c.NormEps) }
		d.layers = append(d.layers, twoWayLayer{
			amongTokens: newAttention(layer.In("self_attn"), c.Width),
			toImage:     newAttention(layer.In("cross_attn_token_to_image"), c.Width/narrowing),
			toTokens:    newAttention(layer.In("cross_attn_image_to_token"), c.Width/narrowing),
			up:          layer.Linear("mlp.lin1", c.Width, c.MLPWidth, true),
			down:        layer.Linear("mlp.lin2", c.MLPWidth, c.Width, true),
			norms:       [4]*nn.Norm{norm("layer_norm1"), norm("layer_norm2"), norm("layer_norm3"), norm("layer_norm4")},
		})
	}
	return d
}

// Forward turns features [side × side, width] and a prompt [tokens, width] into a mask's logits
// [4 side, 4 side]. It works in float32.
func (d *Decoder) Forward(encoder PromptEncoder, features, prompt tensor.Tensor) tensor.Tensor {
	side := int(math.Sqrt(float64(features.Size(0))))
	places := encoder.positions(side)
	img := features.To(tensor.Float32).Add(encoder.noMask.Tensor)
	start := tensor.Cat(0, d.iouToken.Tensor, d.maskTokens.Tensor, prompt)

	tokens, placed := start, img.Add(places)
	for i, layer := range d.layers {
		if i == 0 {
			tokens = layer.amongTokens.forward(tokens, tokens, tokens)
		} else {
			named := tokens.Add(start)
			tokens = tokens.Add(layer.amongTokens.forward(named, named, tokens))
		}
		tokens = layer.norms[0].Forward(tokens)
		tokens = layer.norms[1].Forward(tokens.Add(layer.toImage.forward(tokens.Add(start), placed, img)))
		tokens = layer.norms[2].Forward(tokens.Add(layer.down.Apply(layer.up.Apply(tokens).ReLU())))
		img = layer.norms[3].Forward(img.Add(layer.toTokens.forward(placed, tokens.Add(start), tokens)))
		placed = img.Add(places)
	}
	token := tokens.Narrow(0, 1, 1)
	token = d.finalNorm.Forward(token.Add(d.finalAttention.forward(token.Add(start.Narrow(0, 1, 1)), placed, img)))

	classifier := d.classifier[2].Apply(d.classifier[1].Apply(d.classifier[0].Apply(token).ReLU()).ReLU())
	pixels := d.upscale2.forward(d.upscaleNorm.Forward(d.upscale1.forward(img)).GELU()).GELU()
	return pixels.Linear(classifier, tensor.Tensor{}).Reshape(side, side, 2, 2, 2, 2).Permute(0, 2, 4, 1, 3, 5).Reshape(4*side, 4*side)
}

func (a attention) forward(queries, keys, values tensor.Tensor) tensor.Tensor {
	q, k, v := a.query.Apply(queries), a.key.Apply(keys), a.value.Apply(values)
	return a.output.Apply(nn.AttendAll(a.heads, q.Unsqueeze(0), k.Unsqueeze(0), v.Unsqueeze(0)).Squeeze(0))
}

// forward turns [pixels, in] into [pixels × 4, out], with the four pixels made from each one together.
func (u upscale) forward(x tensor.Tensor) tensor.Tensor {
	in, out := u.kernel.Size(0), u.kernel.Size(1)
	return x.Linear(u.kernel.Permute(2, 3, 1, 0).Reshape(-1, in), u.bias.Expand(4, out).Reshape(-1)).Reshape(-1, out)
}
