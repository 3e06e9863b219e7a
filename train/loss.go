package train

import (
	"iter"
	"math/rand/v2"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// counts are what a batch's summed losses are divided by, however it was split into packs.
type counts struct{ targets, masks float64 }

func count(batch []*sample) (c counts) {
	for _, s := range batch {
		c.targets += float64(s.targets)
		c.masks += float64(len(s.outlined))
	}
	return c
}

// encode returns the tower's features of a pack's views.
func (t *trainer) encode(p loadedPack) []tensor.Tensor {
	images := make([]tensor.Tensor, len(p.sights))
	for i, s := range p.sights {
		images[i] = t.features.features(s)
	}
	return images
}

// withImages returns a pack's input, given the tower's features of its views.
func (p loadedPack) withImages(images []tensor.Tensor) model.Input {
	in := p.input
	for i, features := range images {
		in.Images = append(in.Images, model.Features{Tensor: features, View: p.views[i].View})
	}
	return in
}

// forward returns the hidden states of a pack's supervised tokens, with no dropout.
func (t *trainer) forward(p loadedPack, images []tensor.Tensor) tensor.Tensor {
	v := t.variant
	return v.Device.Compute(func() tensor.Tensor {
		return v.Forward(nn.NewForest(v.Device, v.DType, v.Decoder.HeadSize, p.trees), p.withImages(images), p.supervised)
	})
}

// logitRows is how many rows of logits exist at once.
func logitRows(onGPU bool) int {
	if onGPU {
		return 1024
	}
	return 160
}

// logits yields the head's output a chunk of rows at a time, with the rows' targets. Each chunk is
// freed before the next, so a whole pack's logits never exist at once.
func (t *trainer) logits(hidden tensor.Tensor, targets []int) iter.Seq2[tensor.Tensor, []int] {
	most := logitRows(!t.model.Device.IsCPU())
	chunks := (len(targets) + most - 1) / most
	return func(yield func(tensor.Tensor, []int) bool) {
		for i, more := 0, true; i < chunks && more; i++ {
			start, end := i*len(targets)/chunks, (i+1)*len(targets)/chunks
			t.model.Device.Scope(func() {
				more = yield(t.variant.Logits(hidden.Narrow(0, start, end-start)), targets[start:end])
			})
		}
	}
}

// accumulate adds a pack's share of its batch's loss to the optimizer's, and scale times that share's gradient.
func (t *trainer) accumulate(p loadedPack, batch counts, scale float64) {
	if len(p.samples) == 0 {
		return
	}
	v, d, images := *t.variant, t.model.Device, t.encode(p)
	v.Changes.Dropout = t.Dropout
	pass := model.Pass{Recomputed: t.plan.RecomputedLayers, Seed: t.Seed}
	for _, place := range []int{t.state.Step, t.team.Rank, p.number} {
		pass.Seed = rand.NewPCG(pass.Seed, uint64(place)).Uint64()
	}
	v.Backpropagate(nn.NewForest(d, v.DType, v.Decoder.HeadSize, p.trees), p.withImages(images), p.supervised, pass, func(hidden tensor.Tensor) tensor.Tensor {
		// The heads' backward passes stop at a copy, and one more carries their sum through the decoder.
		grad := d.Zeros(hidden.DType(), hidden.Shape()...)
		copied := hidden.Leaf(grad)
		for logits, targets := range t.logits(copied, p.targets) {
			loss := logits.CrossEntropy(targets)
			loss.Scale(scale / batch.targets).Backward()
			t.optimizer.textLoss.AddInPlace(loss.Detach())
		}
		t.eachMask(p, copied, images, func(logits tensor.Tensor, m loadedMask) {
			loss := maskLoss(logits, m.inside, m.ignored)
			loss.Scale(scale / batch.masks).Backward()
			t.optimizer.maskLoss.AddInPlace(loss.Detach())
		})
		return grad
	})
}
