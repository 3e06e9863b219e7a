package train

import (
	"iter"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// forward returns the hidden states of a pack's supervised tokens.
func (t *trainer) forward(adapter nn.Adapter, p loadedPack) tensor.Tensor {
	m, in := t.model, p.input
	for _, v := range p.views {
		in.Features = append(in.Features, t.tower.features(v))
	}
	forest := nn.NewForest(m.Device, m.DType, p.trees)
	return m.Decoder.Forward(adapter, forest, m.Embed(adapter, in)).Rows(p.supervised)
}

// logits yields the head's output a chunk of rows at a time, with the rows' targets. Each chunk is
// freed before the next, so a whole pack's logits never exist at once.
func (t *trainer) logits(adapter nn.Adapter, hidden tensor.Tensor, targets []int) iter.Seq2[tensor.Tensor, []int] {
	most := 1024
	if t.model.Device.IsCPU() {
		most = 160
	}
	chunks := (len(targets) + most - 1) / most
	return func(yield func(tensor.Tensor, []int) bool) {
		for i, more := 0, true; i < chunks && more; i++ {
			start, end := i*len(targets)/chunks, (i+1)*len(targets)/chunks
			t.model.Device.Scope(func() {
				more = yield(t.model.Decoder.Logits(adapter, hidden.Narrow(0, start, end-start)), targets[start:end])
			})
		}
	}
}

// accumulate adds the gradient of weight × a pack's summed loss to the optimizer's.
func (t *trainer) accumulate(p loadedPack, weight float64) {
	d, adapter := t.model.Device, t.adapter
	adapter.Dropout = t.Dropout
	d.WithGrad(func() {
		hidden := d.Compute(func() tensor.Tensor { return t.forward(adapter, p) })
		// The head's backward passes stop at a copy, and one more carries their sum through the decoder.
		grad := d.Zeros(hidden.DType(), hidden.Shape()...)
		for logits, targets := range t.logits(adapter, hidden.Leaf(grad), p.targets) {
			loss := logits.CrossEntropy(targets)
			loss.Scale(weight).Backward()
			t.optimizer.loss.AddInPlace(loss.Detach())
		}
		hidden.Mul(grad).Sum().Backward()
	})
}
