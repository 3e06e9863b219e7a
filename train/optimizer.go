package train

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// An optimizer is AdamW on float32 master weights. Its methods run on the device.
type optimizer struct {
	recipe  Recipe
	team    *team
	groups  []*weightGroup
	weights map[string]tensor.Tensor // each trained weight, by name
	// Summed since the gradients were cleared. They stay on the device, so that no pack waits for them.
	textLoss, maskLoss tensor.Tensor
}

// A weightGroup is the weights that share a learning rate. They are views of one flat buffer, and so
// are their gradients, so that a norm or an update is one pass over memory.
type weightGroup struct {
	name           string
	rate           float64
	count          int // of weights; the buffers are padded to a whole shard for each rank
	weights, grads tensor.Tensor
	// A rank updates one shard, and has the moments of that alone, as in ZeRO.
	ownWeights, ownGrads, means, squares tensor.Tensor
}

// shardAlignment keeps every shard's start fit for vector instructions.
const shardAlignment = 64

func newOptimizer(d *tensor.Device, team *team, recipe Recipe, initial map[string]tensor.Stored) *optimizer {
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
		recipe: recipe, team: team, weights: map[string]tensor.Tensor{},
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
	shard, ranks := total, o.team.Size
	if ranks > 1 {
		shard = (total/ranks/shardAlignment + 1) * shardAlignment
	}
	zeros := func(count int) tensor.Tensor { return d.Zeros(tensor.Float32, count) }
	g := &weightGroup{name: group, rate: rate, count: total, weights: zeros(ranks * shard), grads: zeros(ranks * shard), means: zeros(shard), squares: zeros(shard)}
	g.ownWeights, g.ownGrads = g.weights.Narrow(0, o.team.Rank*shard, shard), g.grads.Narrow(0, o.team.Rank*shard, shard)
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

// gathered are a batch's sums over all ranks.
type gathered struct{ textLoss, maskLoss, gradientNorm, tokens float64 }

// gather leaves each rank its shard of the summed gradients. Every rank sends all of its own, zeros included.
func (o *optimizer) gather(tokens int) gathered {
	squares := 0.0
	for _, g := range o.groups {
		if o.team.group != nil {
			o.team.group.SumScatter(g.ownGrads, g.grads)
		}
		squares += g.ownGrads.Dot(g.ownGrads).Item()
	}
	sums := []float64{o.textLoss.Item(), o.maskLoss.Item(), squares, float64(tokens)}
	o.team.sum(sums)
	return gathered{textLoss: sums[0], maskLoss: sums[1], gradientNorm: math.Sqrt(sums[2]), tokens: sums[3]}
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
		}.Update(g.ownWeights, g.ownGrads, g.means, g.squares)
		if o.team.group != nil {
			o.team.group.Gather(g.weights, g.ownWeights)
		}
	}
}

func (o *optimizer) clearGradients() {
	o.textLoss.Clear()
	o.maskLoss.Clear()
	for _, g := range o.groups {
		g.grads.Clear()
	}
}

// eachMoment visits the optimizer's own state.
func (o *optimizer) eachMoment(visit func(name string, g *weightGroup, shard tensor.Tensor)) {
	for _, g := range o.groups {
		g.means.Device().Scope(func() {
			visit(g.name+".means", g, g.means)
			visit(g.name+".squares", g, g.squares)
		})
	}
}

// storeMoments gives the first rank the whole of each moment, so that a checkpoint suits any number of ranks.
// They pass through the gradients' buffers, which it clears.
func (o *optimizer) storeMoments() map[string]tensor.Stored {
	stored := map[string]tensor.Stored{}
	o.eachMoment(func(name string, g *weightGroup, moment tensor.Tensor) {
		if o.team.group != nil {
			o.team.group.Gather(g.grads, moment)
			moment = g.grads.Narrow(0, 0, g.count)
		}
		if o.team.leads() {
			stored[name] = moment.Store()
		}
	})
	o.clearGradients()
	return stored
}

func (o *optimizer) restoreMoments(saved *safetensors.Set) {
	o.eachMoment(func(name string, g *weightGroup, shard tensor.Tensor) {
		own, _ := saved.Get(name)
		if err := nn.CheckWeight(name, own, g.count); err != nil {
			tensor.Check(fmt.Errorf("the checkpoint's optimizer state: %w", err))
		}
		start := o.team.Rank * shard.Len()
		if count, size := min(shard.Len(), g.count-start), len(own.Data)/g.count; count > 0 {
			own.Shape, own.Data = []int{count}, own.Data[start*size:][:count*size]
			shard.Narrow(0, 0, count).CopyFrom(shard.Device().Load(own, tensor.Float32))
		}
	})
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
