package train

import (
	"image"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// LISA's weights on the two mask losses, beside 1 on the text's.
const (
	bceWeight  = 2
	diceWeight = 0.5
)

// longestMaskSide bounds the size at which masks are compared. The decoder draws them at a quarter of it.
const longestMaskSide = 1024

// A maskTarget is what one [SEG] of a pack must draw.
type maskTarget struct {
	dataset.Object
	target int // the token's index in the pack's targets
	view   int // in the pack's views
}

// A loadedMask is a target in the pixels of its view.
type loadedMask struct {
	maskTarget
	inside, ignored *image.Gray // ignored may be nil
}

func (m maskTarget) load(shown image.Rectangle) loadedMask {
	window := func(whole *chat.Mask) *image.Gray {
		if whole == nil {
			return nil
		}
		pixels := whole.Window(shown)
		if max(shown.Dx(), shown.Dy()) <= longestMaskSide {
			return pixels
		}
		small := imaging.Fit(pixels, longestMaskSide, longestMaskSide, imaging.NearestNeighbor)
		pixels = image.NewGray(small.Rect)
		for i := range pixels.Pix {
			pixels.Pix[i] = small.Pix[4*i]
		}
		return pixels
	}
	return loadedMask{m, window(m.Mask), window(m.Ignore)}
}

// eachMask calls visit with the logits of each of a pack's masks, and frees them afterwards.
// Hidden has a row for each of the pack's targets, and images are the tower's features of its views.
func (t *trainer) eachMask(p loadedPack, hidden tensor.Tensor, images []tensor.Tensor, visit func(logits tensor.Tensor, m loadedMask)) {
	features := map[int]tensor.Tensor{}
	for _, m := range p.masks {
		if _, ready := features[m.view]; !ready && t.variant.Masks.SAM == nil {
			features[m.view] = images[m.view]
		} else if !ready {
			features[m.view] = t.features.features(p.samSights[m.view])
		}
		t.model.Device.Scope(func() {
			visit(t.variant.Masks.Logits(hidden.Narrow(0, m.target, 1), features[m.view], p.views[m.view].Rect, m.inside.Rect.Size()), m)
		})
	}
}

// maskLoss is LISA's: the mean binary cross-entropy and the Dice loss of one mask, without its ignored pixels.
func maskLoss(logits tensor.Tensor, inside, ignored *image.Gray) tensor.Tensor {
	const smoothing = 1e-3 // LISA adds 1e-6 to sums that it has divided by 1000
	d, counted := logits.Device(), len(inside.Pix)
	target, drawn := d.FromGray(inside), logits.Sigmoid()
	var kept tensor.Tensor
	if ignored != nil {
		kept = d.FromGray(ignored).Scale(-1).Shift(1)
		target, drawn = target.Mul(kept), drawn.Mul(kept)
		for _, pixel := range ignored.Pix {
			counted -= int(min(pixel, 1))
		}
	}
	bce := logits.BinaryCrossEntropy(target, kept).Scale(1 / float64(max(counted, 1)))
	agreement := drawn.Mul(target).Sum().Scale(2).Shift(smoothing).Div(drawn.Sum().Add(target.Sum()).Shift(smoothing))
	return bce.Scale(bceWeight).Add(agreement.Scale(-diceWeight).Shift(diceWeight))
}
