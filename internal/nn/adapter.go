package nn

import (
	"cmp"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Adapter changes some of a model's layers. It is passed to each call, so one frozen base
// serves any number of adapters. The zero Adapter changes nothing.
type Adapter struct {
	Patches map[*Linear]Patch
	Params  map[*Param]tensor.Tensor // in place of the frozen ones
	Dropout float64                  // on LoRA's input; leave it 0 outside training

	downs map[*Stack]joinedDowns // of a frozen adapter
}

func (a Adapter) valueOf(p *Param) tensor.Tensor { return cmp.Or(a.Params[p], p.Tensor) }

// Patch is an adapter's change to one layer: a low-rank update, new weights, or both.
type Patch struct {
	Down, Up     tensor.Tensor // LoRA's A [rank, in] and B [out, rank]
	Scale        float64
	Weight, Bias tensor.Tensor // in place of the frozen ones

	turned tensor.Tensor // in a frozen adapter, Bᵀ in B's place, by which a few rows are multiplied twice as fast
}

// joinedDowns is the transposed first factors of the updates to all of a stack's layers, side by side.
type joinedDowns struct {
	tensor.Tensor
	ranks []int
}

// Freeze lays an adapter's low-rank updates out for inference, and returns the tensors that they then need.
func (w Weights) Freeze(adapter *Adapter) (needed []tensor.Tensor) {
	adapter.downs = map[*Stack]joinedDowns{}
	for _, s := range w.stacks {
		var downs []tensor.Tensor
		var ranks []int
		for _, l := range s.layers {
			if down := adapter.Patches[l].Down; down.Exists() {
				downs, ranks = append(downs, down), append(ranks, down.Size(0))
			}
		}
		if len(downs) < len(s.layers) {
			continue
		}
		joined := tensor.Cat(0, downs...)
		adapter.downs[s] = joinedDowns{joined.Transpose(0, 1), ranks}
		needed = append(needed, adapter.downs[s].Tensor)
		for i, down := range joined.Split(0, ranks) {
			patch := adapter.Patches[s.layers[i]]
			patch.Down = down
			adapter.Patches[s.layers[i]] = patch
		}
	}
	for l, patch := range adapter.Patches {
		if patch.Down.Exists() {
			patch.Up, patch.turned = tensor.Tensor{}, patch.Up.Transpose(0, 1).Contiguous()
			adapter.Patches[l], needed = patch, append(needed, patch.Down, patch.turned)
		}
	}
	return needed
}
