package model

import (
	"cmp"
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
	IDs       []int
	Positions []nn.Position
	Images    []Features
	// The token at ImageAt[i] takes embedding ImageRows[i], counted through all the images.
	ImageAt, ImageRows []int
	// Layers, unless 0, ends the pass early, when only the attention of those layers is wanted.
	Layers int
}

// Features are what [Variant.Encoder] made of a view.
type Features struct {
	tensor.Tensor
	View View
	// Stored may stand in for the tensor, and is then loaded by each pass that reads the image.
	Stored tensor.Stored
}

func (f Features) on(d *tensor.Device) tensor.Tensor {
	if f.Exists() {
		return f.Tensor
	}
	return d.Restore(f.Stored)
}

// InputOf returns the input for one prompt, given its images' features.
func InputOf(p prompt.Prompt, images []Features) Input {
	in := Input{IDs: p.IDs, Positions: p.Positions, Images: images}
	for at := range prompt.Indices(p.Tiles) {
		in.ImageAt, in.ImageRows = append(in.ImageAt, at), append(in.ImageRows, len(in.ImageRows))
	}
	return in
}

// Then returns the input with more text, whose positions count up from first.
func (in Input) Then(first int, ids ...int) Input {
	in.IDs, in.Positions = slices.Concat(in.IDs, ids), slices.Clip(in.Positions)
	for i := range ids {
		in.Positions = append(in.Positions, nn.Position{first + i, first + i, first + i})
	}
	return in
}

// Join returns the input with another after it, whose positions are its own.
func (in Input) Join(more Input) Input {
	tokens, rows := len(in.IDs), len(in.ImageRows)
	for i, at := range more.ImageAt {
		in.ImageAt, in.ImageRows = append(in.ImageAt, tokens+at), append(in.ImageRows, rows+more.ImageRows[i])
	}
	in.IDs, in.Positions, in.Images = append(in.IDs, more.IDs...), append(in.Positions, more.Positions...), append(in.Images, more.Images...)
	return in
}

// CutAfterFirstImage splits an input from [InputOf] at a token between its first image and its second.
func (in Input) CutAfterFirstImage(token int) (head, tail Input) {
	rows, _ := slices.BinarySearch(in.ImageAt, token)
	head = Input{IDs: in.IDs[:token], Positions: in.Positions[:token], Images: in.Images[:1], ImageAt: in.ImageAt[:rows], ImageRows: in.ImageRows[:rows]}
	tail = Input{IDs: in.IDs[token:], Positions: in.Positions[token:], Images: in.Images[1:]}
	for i, at := range in.ImageAt[rows:] {
		tail.ImageAt, tail.ImageRows = append(tail.ImageAt, at-token), append(tail.ImageRows, i)
	}
	return head, tail
}

// Next returns the position after the input.
func (in Input) Next() int { return slices.Max(in.Positions[len(in.Positions)-1][:]) + 1 }

// Forward returns the decoder's final hidden states, [tokens, width].
func (v *Variant) Forward(attention nn.Attention, in Input) tensor.Tensor {
	return v.Decoder.Forward(v.Changes, attention, v.embed(in), in.Positions, cmp.Or(in.Layers, v.Decoder.Layers))
}

func (v *Variant) embed(in Input) tensor.Tensor {
	x := v.embedTokens(in.IDs)
	if len(in.Images) > 0 {
		x = x.WithRows(in.ImageAt, v.embedImages(in.Images).Rows(in.ImageRows))
	}
	return x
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

func (v *Variant) resamples(view View) bool { return view.CloseUp && v.resampler != nil }

// embedImages sends each run of images through the projector, or through the resampler.
func (v *Variant) embedImages(images []Features) tensor.Tensor {
	var embeddings []tensor.Tensor
	for len(images) > 0 {
		resampled, count := v.resamples(images[0].View), 1
		for count < len(images) && v.resamples(images[count].View) == resampled {
			count++
		}
		if resampled {
			embeddings = append(embeddings, v.resample(images[:count]))
		} else {
			embeddings = append(embeddings, v.project(images[:count]))
		}
		images = images[count:]
	}
	return tensor.Cat(0, embeddings...)
}

func (v *Variant) resample(images []Features) tensor.Tensor {
	features := make([]tensor.Tensor, len(images))
	for i, f := range images {
		features[i] = f.on(v.Device)
	}
	return v.resampler.forward(tensor.Cat(0, features...))
}

func (v *Variant) project(images []Features) tensor.Tensor {
	cells, places, sizes := make([]tensor.Tensor, len(images)), make([]placement, len(images)), make([]int, len(images))
	for i, f := range images {
		places[i] = v.place(f.View)
		cells[i] = v.projector.cells(v.Changes, f.on(v.Device), places[i].patches.X)
		sizes[i] = cells[i].Size(0)
	}
	x := v.projector.forward(v.Changes, tensor.Cat(0, cells...))
	if v.newline == nil {
		return x
	}
	each := x.Split(0, sizes)
	for i, at := range places {
		each[i] = tensor.Cat(0, each[i], v.newline.Unsqueeze(0)).Rows(at.order)
	}
	return tensor.Cat(0, each...)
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
