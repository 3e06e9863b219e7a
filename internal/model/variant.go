package model

import (
	"slices"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A Variant is the frozen base with one adapter, or with none. Any number of them share the base's weights.
type Variant struct {
	*Model
	// Prompts and Preprocessor are the base's, as the adapter was trained with them.
	Prompts      *prompt.Builder
	Preprocessor picture.Preprocessor
	Changes      nn.Adapter // to the base's layers
	Masks        *MaskHead  // of a seg adapter

	adapter     *adapter.Adapter
	own         nn.Weights // the adapter's modules that the base lacks
	resampler   *resampler
	towerChange string // names the adapter, if it changes the tower
}

// Base returns the variant with no adapter.
func (m *Model) Base() *Variant {
	return &Variant{Model: m, Prompts: m.Prompts, Preprocessor: m.Preprocessor}
}

// HasResampler reports whether close-ups go through a resampler, and not through the projector.
func (v *Variant) HasResampler() bool { return v.resampler != nil }

func (v *Variant) encode(pixels tensor.Stored) tensor.Tensor {
	d := v.Device
	return d.Compute(func() tensor.Tensor {
		tiles := d.Load(pixels, v.DType)
		if !d.IsCPU() {
			return v.tower.forward(v.Changes, tiles)
		}
		features := make([]tensor.Tensor, tiles.Size(0))
		for i := range features { // one at a time, so that activations stay in the CPU's cache
			features[i] = d.Compute(func() tensor.Tensor { return v.tower.forward(v.Changes, tiles.Narrow(0, i, 1)) })
		}
		return tensor.Cat(0, features...)
	})
}

// Input is a run of tokens in which some stand for parts of images.
type Input struct {
	IDs    []int
	Images []Features
	// The token at ImageAt[i] takes embedding ImageRows[i], counted through all the images.
	ImageAt, ImageRows []int
}

// Features are what [Variant.Encoder] made of a view.
type Features struct {
	tensor.Tensor
	CloseUp bool
}

// InputOf returns the input for one prompt, given its images' features.
func InputOf(p prompt.Prompt, images []Features) Input {
	in := Input{IDs: p.IDs, Images: images}
	for at := range prompt.Indices(p.Tiles) {
		in.ImageAt, in.ImageRows = append(in.ImageAt, at), append(in.ImageRows, len(in.ImageRows))
	}
	return in
}

// Forward returns the decoder's final hidden states, [tokens, width].
func (v *Variant) Forward(attention nn.Attention, in Input) tensor.Tensor {
	x := v.embedTokens(in.IDs)
	if len(in.Images) > 0 {
		x = x.WithRows(in.ImageAt, v.embedImages(in.Images).Rows(in.ImageRows))
	}
	return v.Decoder.Forward(v.Changes, attention, x)
}

func (v *Variant) embedTokens(ids []int) tensor.Tensor {
	known := slices.Clone(ids)
	var added []int
	for i, id := range ids {
		if v.Masks != nil && id == v.Masks.Token {
			known[i], added = 0, append(added, i)
		}
	}
	x := v.Decoder.embedding.Rows(known).To(v.DType)
	if added == nil {
		return x
	}
	return x.WithRows(added, v.Masks.embedding.Like(x).Expand(len(added), -1))
}

// embedImages sends each run of images through the projector, or through the resampler.
func (v *Variant) embedImages(images []Features) tensor.Tensor {
	resampled := func(f Features) bool { return f.CloseUp && v.resampler != nil }
	var run, embeddings []tensor.Tensor
	for i, f := range images {
		if run = append(run, f.Tensor); i+1 < len(images) && resampled(images[i+1]) == resampled(f) {
			continue
		}
		if resampled(f) {
			embeddings = append(embeddings, v.resampler.forward(tensor.Cat(0, run...)))
		} else {
			embeddings = append(embeddings, v.projector.forward(v.Changes, tensor.Cat(0, run...), v.tower.side()))
		}
		run = nil
	}
	return tensor.Cat(0, embeddings...)
}

// Logits runs the output head on chosen hidden states: [rows, width] to [rows, vocabulary].
// An added token takes the place of a padded vocabulary's first spare row, or else follows the last row.
func (v *Variant) Logits(hidden tensor.Tensor) tensor.Tensor {
	logits := v.Decoder.head.Forward(v.Changes, hidden)
	if v.Masks == nil {
		return logits
	}
	added := hidden.Linear(v.Masks.head.Like(hidden), tensor.Tensor{})
	spare := v.Decoder.Vocabulary - v.Masks.Token
	if spare == 0 {
		return tensor.Cat(1, logits, added)
	}
	pieces := logits.Split(1, []int{v.Masks.Token, 1, spare - 1})
	return tensor.Cat(1, pieces[0], added, pieces[2])
}
