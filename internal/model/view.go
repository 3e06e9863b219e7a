package model

import (
	"fmt"
	"image"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A View is what an image part shows of its image.
type View struct {
	Source  image.Point     // the image's size
	Rect    image.Rectangle // the pixels that are shown
	CloseUp bool
	Mask    *chat.Mask // outside which they are dimmed
}

// Views returns the views of a conversation whose images have the given sizes.
func Views(messages []chat.Message, sizes []image.Point) ([]View, error) {
	parts := chat.ImageParts(messages)
	if len(parts) != len(sizes) {
		return nil, fmt.Errorf("the conversation has %d image parts for %d images", len(parts), len(sizes))
	}
	views := make([]View, len(parts))
	for i, part := range parts {
		v := View{Source: sizes[i], Rect: image.Rectangle{Max: sizes[i]}, CloseUp: part.Object, Mask: part.Mask}
		if box := part.Box; box != nil {
			if shown := box.Intersect(geom.Of(v.Rect)); !(shown.Width() >= 0 && shown.Height() >= 0) {
				return nil, fmt.Errorf("image %d is %dx%d, and its crop %v lies outside it", i+1, v.Source.X, v.Source.Y, *box)
			}
			v.Rect = box.Pixels(v.Rect)
		}
		if err := v.CheckMask(part.Mask); err != nil {
			return nil, fmt.Errorf("image %d: %w", i+1, err)
		}
		views[i] = v
	}
	return views, nil
}

// CheckMask returns an error unless a mask is nil, or is sound and belongs on the view's image.
func (v View) CheckMask(m *chat.Mask) error {
	switch {
	case m == nil:
		return nil
	case m.Width != v.Source.X || m.Height != v.Source.Y:
		return fmt.Errorf("a mask is %dx%d, and its image is %dx%d", m.Width, m.Height, v.Source.X, v.Source.Y)
	}
	return m.Check()
}

// Whole reports whether the view is its image, unchanged.
func (v View) Whole() bool { return v.Rect.Size() == v.Source && v.Mask == nil }

// Cut returns the view's pixels.
func (v View) Cut(source image.Image) image.Image {
	if v.Whole() {
		return source
	}
	return picture.Cut(source, new(geom.Of(v.Rect)), v.Mask)
}

// Layout returns a conversation with its boxes spelled for this model, and each image's tiles, for [Variant.Prompts].
func (v *Variant) Layout(messages []chat.Message, views []View) ([]chat.Message, []prompt.Grid) {
	grids := make([]prompt.Grid, len(views))
	for i, view := range views {
		grids[i] = v.place(view).Grid
	}
	if len(views) > 0 {
		messages = protocol.Reframe(messages, v.Preprocessor.Frame(views[0].Rect))
	}
	return messages, grids
}

func (v *Variant) preprocessorFor(view View) picture.Preprocessor {
	p := v.Preprocessor
	p.Split = p.Split && !view.CloseUp
	return p
}

// An Encoder is a frozen image encoder with its preprocessing.
type Encoder struct {
	// Settings tells the encoders of one model apart: equal ones give equal features.
	Settings string
	// Digest hashes the weights. With Settings, it tells encoders apart across models.
	Digest func() []byte
	// Pixels needs no device, and may run on any goroutine.
	Pixels func(image.Image) tensor.Stored
	// Encode returns features [tiles, patches, width].
	Encode         func(pixels tensor.Stored) tensor.Tensor
	Patches, Width int
}

// Encoder returns the tower, as it sees a view.
func (v *Variant) Encoder(view View) Encoder {
	p, patches := v.preprocessorFor(view), v.place(view).patches
	return Encoder{
		Settings: fmt.Sprintf("%+v%s", p, v.towerChange),
		Digest:   v.towerDigest,
		Pixels: func(img image.Image) tensor.Stored {
			values, tile := p.Pixels(img), p.Tile(img.Bounds().Size())
			return tensor.StoreFloats(values, len(values)/(channels*tile.X*tile.Y), channels, tile.Y, tile.X)
		},
		Encode:  v.encode,
		Patches: patches.X * patches.Y, Width: v.tower.width,
	}
}

// MaskEncoder returns the encoder whose features a seg adapter draws a view's masks on.
func (v *Variant) MaskEncoder(view View) Encoder {
	encoder := v.Masks.SAM
	if encoder == nil {
		return v.Encoder(view)
	}
	return Encoder{
		Settings: fmt.Sprintf("%+v %s %v %v", encoder.Letterbox, encoder.Head.SAM.Fingerprint, v.DType, v.Device.IsCPU()),
		Digest:   encoder.Digest,
		Pixels:   encoder.Pixels,
		Encode: func(pixels tensor.Stored) tensor.Tensor {
			return v.Device.Compute(func() tensor.Tensor { return encoder.Encode(v.Device.Load(pixels, v.DType)) })
		},
		Patches: encoder.Patches(), Width: encoder.Head.Width,
	}
}
