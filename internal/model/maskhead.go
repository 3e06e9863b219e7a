package model

import (
	"image"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/model/sam"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// MaskHead is what a seg adapter adds to its base, as in LISA: the token [SEG], and the layers that
// turn the hidden state before that token into a mask.
type MaskHead struct {
	// Token is the id of [SEG].
	Token int
	// SAM gives the features that masks are drawn on. It is nil where the base's own tower does.
	SAM *sam.Model

	model           *Model
	embedding, head *nn.Param // the token's rows
	toPrompt        [2]*nn.Linear
	neck            *nn.Linear // from the tower's features, without SAM
	neckNorm        *nn.Norm
	prompts         sam.PromptEncoder
	decoder         *sam.Decoder
}

func newMaskHead(m *Model, c adapter.MaskHead, encoder *sam.Model, w nn.Weights) *MaskHead {
	width := m.Decoder.Width
	h := &MaskHead{
		Token: m.Prompts.AddedToken(), SAM: encoder, model: m,
		embedding: w.Kernel("token.embedding", width, 1, width),
		head:      w.Kernel("token.head", width, 1, width),
		toPrompt:  [2]*nn.Linear{w.Linear("prompt.0", width, width, true), w.Linear("prompt.2", width, c.Width, true)},
		decoder:   sam.NewDecoder(c, w),
	}
	if encoder != nil {
		h.prompts = encoder.Prompts
	} else {
		h.neck, h.neckNorm = w.Linear("neck", m.tower.width, c.Width, false), w.LayerNorm("neck_norm", c.Width, c.NormEps)
		h.prompts = sam.NewPromptEncoder(c.Width, w)
	}
	return h
}

// Logits returns the logits [size.Y, size.X] of a mask over a view, which are above 0 inside it.
// Hidden is [1, width], and features are the view's from [Variant.MaskEncoder].
func (h *MaskHead) Logits(hidden, features tensor.Tensor, view image.Rectangle, size image.Point) tensor.Tensor {
	prompt := h.toPrompt[1].Apply(h.toPrompt[0].Apply(hidden.To(tensor.Float32)).ReLU())
	features = features.Narrow(0, -1, 1).Squeeze(0).To(tensor.Float32) // of several tiles, the global view
	if h.SAM == nil {
		features = h.neckNorm.Forward(h.neck.Apply(features))
	}
	coarse := h.decoder.Forward(h.prompts, features, prompt)

	// The logits are enlarged to the encoder's square, cut from its padding, and resized to the view.
	// All that is linear along each axis, so two small products do it, with no pass over the square.
	square, content := h.layout(view)
	spread := func(start, end, length int) tensor.Tensor {
		return coarse.Device().Identity(coarse.Size(0)).Stretch(square).Narrow(1, start, end-start).Stretch(length)
	}
	down, across := spread(content.Min.Y, content.Max.Y, size.Y), spread(content.Min.X, content.Max.X, size.X)
	return down.Transpose(0, 1).MatMul(coarse).MatMul(across)
}

// layout returns the side of the encoder's square, and the part of it that is not padding.
func (h *MaskHead) layout(view image.Rectangle) (square int, content image.Rectangle) {
	if h.SAM != nil {
		return h.SAM.Letterbox.Size, image.Rectangle{Max: h.SAM.Letterbox.Scaled(view.Size())}
	}
	const side = 512 // fine enough that rounding the padding's edge moves no mask
	all := image.Rect(0, 0, side, side)
	return side, geom.Of(view).In(h.model.Preprocessor.Frame(view)).OutOf(geom.Of(all)).Pixels(all)
}
