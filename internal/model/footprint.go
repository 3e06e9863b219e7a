package model

import (
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Hardware is what a [Footprint] depends on, besides the model.
type Hardware struct {
	GPU   bool
	DType tensor.DType
}

// A Footprint counts the bytes that training takes, from the tensors that libtorch keeps for a backward pass.
type Footprint struct {
	Frozen  int // weights
	Trained int // weights, as a count
	Layers  int

	// Kept is what a layer keeps of each token, and Input what a recomputed one does. Scratch is what one needs besides, while it runs.
	Kept, Input, Scratch int
	Rounded              int // a layer's copies of its LoRA matrices, in 16 bits
	Embedding            int // of each image token, from the tower's features on
	CloseUp              int // of each image that goes through the resampler
	Logit                int // of each row of logits
	Encoding             int // while one tile is encoded
	Masking              int // while one mask is drawn
}

// Footprint needs no device. Call it before the adapter's weights are loaded.
func (v *Variant) Footprint(on Hardware, dropout bool) Footprint {
	c, size := v.Decoder.DecoderConfig, on.DType.Size()
	f := Footprint{Frozen: v.weights.Bytes(!on.GPU, on.DType), Layers: c.Layers, Input: c.Width * size}
	lora, ranks := 0, 0
	for name, stored := range v.adapter.Weights {
		f.Trained += tensor.Elements(stored.Shape)
		if adapter.IsLoRA(name) {
			lora, ranks = lora+tensor.Elements(stored.Shape), ranks+min(stored.Shape[0], stored.Shape[1])
		}
	}
	if size < 4 {
		f.Rounded = lora / c.Layers * size
	}

	// Each norm keeps its input, which a CPU widens. Attention keeps its queries, its output, and keys and values for
	// every head. The MLP keeps its gate before and after the activation, and what that multiplies.
	normSize, maskSize, heads := 4, size, c.Heads*c.HeadSize
	if on.GPU {
		normSize, maskSize = size, 1
	}
	f.Kept = 2*c.Width*normSize + (4*heads+3*c.MLPWidth+ranks/2/c.Layers)*size
	switch hasLoRA := ranks > 2; {
	case hasLoRA && dropout: // each of the seven layers has its own copy of its input, and a mask
		f.Kept += (5*c.Width + heads + c.MLPWidth) * (size + maskSize)
	case hasLoRA:
		f.Kept += (2*c.Width + heads + c.MLPWidth) * size
	}
	f.Scratch = (12*c.Width + 2*c.MLPWidth) * size
	f.Logit = c.Vocabulary * (size + 3*4) // with the log-probabilities and both gradients in float32

	tower, patches := v.tower, v.tower.side()*v.tower.side()
	f.Embedding = (3*tower.width*v.projector.fold*v.projector.fold + 5*c.Width) * size
	f.Encoding = patches * (10*tower.width + 3*tower.mlpWidth) * size
	if r := v.resampler; r != nil {
		f.CloseUp = patches * (2*tower.width + len(r.layers)*(2*tower.width+2*r.layers[0].key.Out)) * size
	}
	if h := v.Masks; h != nil {
		// The mask decoder keeps some sixty copies of its features, and the loss ten of a mask at its largest.
		const copies, maskBytes = 60, 10 * 4 << 20
		if h.SAM != nil {
			frozen, encoding := h.SAM.Footprint(!on.GPU, on.DType)
			f.Frozen, f.Encoding, patches = f.Frozen+frozen, max(f.Encoding, encoding), h.SAM.Patches()
		}
		f.Masking = copies*patches*h.toPrompt[1].Out*4 + maskBytes
	}
	return f
}

// ImageTokens returns how many embeddings a view becomes, and from how many tiles' worth of patches.
func (v *Variant) ImageTokens(view View) (tokens int, tiles float64, resampled bool) {
	at := v.place(view)
	size := view.Rect.Size()
	rows, cols := v.preprocessorFor(view).Grid(size.X, size.Y)
	count := rows*cols + 1
	return count * at.cells.X * at.cells.Y, float64(count*at.patches.X*at.patches.Y) / float64(v.tower.side()*v.tower.side()), v.resamples(view)
}
