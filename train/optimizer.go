package train

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// An optimizer is AdamW on float32 master weights. Its methods run on the device.
type optimizer struct {
	recipe  Recipe
	groups  []*weightGroup
	weights map[string]tensor.Tensor // each trained weight, by name
	// Summed since the gradients were cleared. They stay on the device, so that no pack waits for them.
	textLoss, maskLoss tensor.Tensor
}

// A weightGroup is the weights that share a learning rate. They are views of one flat buffer, and so
// are their gradients, so that a norm or an update is one pass over memory.
type weightGroup struct {
	name                           string
	rate                           float64
	weights, grads, means, squares tensor.Tensor
}

func newOptimizer(d *tensor.Device, recipe Recipe, initial map[string]tensor.Stored) *optimizer {
	var lora, projector, added []string
	for _, name := range slices.Sorted(maps.Keys(initial)) {
		switch {
		case adapter.IsLoRA(name):
			lora = append(lora, name)
		case model.InMaskHead(name), model.InResampler(name) && recipe.Role == Align:
			added = append(added, name)
		default:
			projector = append(projector, name)
		}
	}
	o := &optimizer{
		recipe: recipe, weights: map[string]tensor.Tensor{},
		textLoss: d.Zeros(tensor.Float32, 1), maskLoss: d.Zeros(tensor.Float32, 1),
	}
	o.addGroup(d, "lora", recipe.LR, lora, initial)
	o.addGroup(d, "projector", recipe.ProjectorLR, projector, initial)
	o.addGroup(d, "added", recipe.LR, added, initial)
	return o
}

func (o *optimizer) addGroup(d *tensor.Device, group string, rate float64, names []string, initial map[string]tensor.Stored) {
	total := 0
	for _, name := range names {
		total += tensor.Elements(initial[name].Shape)
	}
	if total == 0 {
		return
	}
	flat := func() tensor.Tensor { return d.Zeros(tensor.Float32, total) }
	g := &weightGroup{group, rate, flat(), flat(), flat(), flat()}
	o.groups = append(o.groups, g)
	offset := 0
	for _, name := range names {
		stored := initial[name]
		size := tensor.Elements(stored.Shape)
		o.weights[name] = d.Compute(func() tensor.Tensor {
			weight := g.weights.Narrow(0, offset, size).Reshape(stored.Shape...)
			weight.CopyFrom(d.Load(stored, tensor.Float32))
			return weight.Leaf(g.grads.Narrow(0, offset, size).Reshape(stored.Shape...))
		})
		offset += size
	}
}

// gradientNorm returns the norm of the gradients gathered so far.
func (o *optimizer) gradientNorm() float64 {
	squares := 0.0
	for _, g := range o.groups {
		squares += g.grads.Dot(g.grads).Item()
	}
	return math.Sqrt(squares)
}

// update makes the nth change to the weights. The gradients are lossScale times too large,
// and have the given norm once that is undone.
func (o *optimizer) update(n int, rateFactor, norm, lossScale float64) {
	divisor := lossScale
	if o.recipe.ClipNorm > 0 {
		divisor *= max(1, (norm+1e-6)/o.recipe.ClipNorm)
	}
	for _, g := range o.groups {
		tensor.AdamW{
			Step: n, Rate: g.rate * rateFactor, WeightDecay: o.recipe.WeightDecay,
			Beta1: 0.9, Beta2: o.recipe.Beta2, Epsilon: 1e-8, GradientDivisor: divisor,
		}.Update(g.weights, g.grads, g.means, g.squares)
	}
}

func (o *optimizer) clearGradients() {
	o.textLoss.Clear()
	o.maskLoss.Clear()
	for _, g := range o.groups {
		g.grads.Clear()
	}
}

// moments returns the optimizer's own state, by name.
func (o *optimizer) moments() map[string]tensor.Tensor {
	moments := map[string]tensor.Tensor{}
	for _, g := range o.groups {
		moments[g.name+".means"], moments[g.name+".squares"] = g.means, g.squares
	}
	return moments
}

func (o *optimizer) restoreMoments(saved map[string]tensor.Stored) {
	for name, moment := range o.moments() {
		if err := nn.CheckWeight(name, saved[name], moment.Shape()...); err != nil {
			tensor.Check(fmt.Errorf("the checkpoint's optimizer state: %w", err))
		}
		moment.Device().Scope(func() { moment.CopyFrom(moment.Device().Load(saved[name], tensor.Float32)) })
	}
}

// rateFactor is the share of the peak learning rate at a step, counted from 1: a linear warm-up
// from 0, then half a cosine or a line, as in transformers.
func (r Recipe) rateFactor(step, steps int) float64 {
	done, warmup := step-1, min(int(math.Ceil(r.Warmup*float64(steps))), steps-1)
	if done < warmup {
		return float64(done) / float64(warmup)
	}
	if r.Schedule == Linear {
		return float64(steps-done) / float64(steps-warmup)
	}
	return (1 + math.Cos(math.Pi*float64(done-warmup)/float64(steps-warmup))) / 2
}
