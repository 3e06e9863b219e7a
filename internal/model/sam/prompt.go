package sam

import (
	"math"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// PromptEncoder is the part of SAM's prompt encoder that a prompt from a language model needs.
// Such a prompt is already an embedding, so the layers for points, boxes and masks never run.
type PromptEncoder struct {
	frequencies, noMask *nn.Param
}

// NewPromptEncoder binds a prompt encoder for features of the given width.
func NewPromptEncoder(width int, w nn.Weights) PromptEncoder {
	prompts := w.In("prompt_encoder")
	for _, unused := range []string{"point_embed", "not_a_point_embed", "mask_embed", "shared_embedding"} {
		prompts.Skip(unused)
	}
	return PromptEncoder{
		frequencies: w.Param("shared_image_embedding.positional_embedding", 2, width/2),
		noMask:      prompts.Param("no_mask_embed.weight", 1, width),
	}
}

// positions returns the Fourier features [side × side, width] of a grid's cells, in float32.
func (p PromptEncoder) positions(side int) tensor.Tensor {
	centre := func(cell int) float32 { return 2*(float32(cell)+0.5)/float32(side) - 1 }
	centres := make([]float32, 0, 2*side*side)
	for cell := range side * side {
		centres = append(centres, centre(cell%side), centre(cell/side))
	}
	angles := p.frequencies.Device().FromFloats(centres, side*side, 2).MatMul(p.frequencies.To(tensor.Float32)).Scale(2 * math.Pi)
	return tensor.Cat(1, angles.Sin(), angles.Cos())
}
