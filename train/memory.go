package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

const (
	gigabyte = 1e9
	// usableShare leaves room for fragmentation, and for the work areas of the matrix and NCCL libraries.
	usableShare = 0.92
	// planError is how far a plan may be over the memory and still be tried.
	planError = 1.15
	// hostSlack is what a process on a CPU takes besides its tensors, as a share of the activations and in bytes.
	hostSlack, hostExtra = 0.15, 150e6
)

// MemoryPlan says how a run fits its device. Sizes are those of one rank.
type MemoryPlan struct {
	MicroBatchTokens int `json:"micro_batch_tokens"`
	LargestTokens    int `json:"largest_pass_tokens"` // a long row, or an image with its rows, may exceed a micro-batch
	RecomputedLayers int `json:"recomputed_layers"`
	Layers           int `json:"layers"`

	FrozenGB      float64 `json:"frozen_gb"`
	TrainedGB     float64 `json:"trained_gb"` // with their gradients and this rank's share of the moments
	ActivationsGB float64 `json:"activations_gb"`
	OtherGB       float64 `json:"other_gb"` // on a CPU, the program and its data
	PeakGB        float64 `json:"peak_gb"`
	MemoryGB      float64 `json:"memory_gb"` // that it has
}

func (p MemoryPlan) String() string {
	return fmt.Sprintf("%.1f of %.1f GB, in passes of %d tokens, with %d of %d layers recomputed",
		p.PeakGB, p.MemoryGB, p.MicroBatchTokens, p.RecomputedLayers, p.Layers)
}

func (p MemoryPlan) fits() bool { return p.PeakGB <= usableShare*p.MemoryGB }

// A planner holds all that a memory plan depends on.
type planner struct {
	model.Hardware
	model.Footprint
	ranks, batchSize int
	capacity, fixed  int // bytes

	// The most of any row:
	tokens, targets             int
	imageShare, closeUps, tiles float64 // the first two for each token
}

func (t *trainer) newPlanner(on model.Hardware, ranks int, memory tensor.Memory) planner {
	p := planner{
		Hardware: on, Footprint: t.variant.Footprint(on, t.Dropout > 0), ranks: ranks, batchSize: t.BatchSize,
		capacity: memory.Fixed + memory.Free, fixed: memory.Fixed,
	}
	if t.MemoryGB > 0 {
		p.capacity = int(t.MemoryGB * gigabyte)
	}
	for _, s := range slices.Concat(t.corpus.train, t.corpus.val) {
		var embeddings, closeUps float64
		for _, shown := range s.views {
			tokens, tiles, resampled := t.variant.ImageTokens(shown.View)
			if p.tiles = max(p.tiles, tiles); resampled {
				closeUps++
			} else {
				embeddings += float64(tokens)
			}
		}
		p.tokens, p.targets = max(p.tokens, s.tokens), max(p.targets, s.targets)
		p.imageShare, p.closeUps = max(p.imageShare, embeddings/float64(s.tokens)), max(p.closeUps, closeUps/float64(s.tokens))
	}
	return p
}

// estimate returns the plan for a micro-batch and a number of recomputed layers.
func (p planner) estimate(budget, recomputed int) MemoryPlan {
	tokens := min(treeLimit(p.tokens, budget), p.batchSize*p.tokens)
	layer, encoding := tokens*p.Kept+p.Rounded, float64(p.Encoding)
	if p.GPU { // all of a view's tiles are encoded at once
		encoding *= max(p.tiles, 1)
	}
	images := float64(tokens) * (p.imageShare*float64(p.Embedding) + p.closeUps*float64(p.CloseUp))
	head := float64(min(logitRows(p.GPU), p.batchSize*p.targets, tokens) * p.Logit)
	if p.Masking > 0 { // SAM encodes while the decoder's activations wait
		head = max(head, float64(p.Masking), encoding)
	}
	kept := float64(max(p.Layers-recomputed, 1)*layer + recomputed*tokens*p.Input)
	activations := max(encoding, images+kept+max(head, float64(tokens*p.Scratch)))

	plan := MemoryPlan{
		MicroBatchTokens: budget, LargestTokens: tokens, RecomputedLayers: recomputed, Layers: p.Layers,
		FrozenGB: float64(p.Frozen) / gigabyte, TrainedGB: float64(p.Trained) * (8 + 8/float64(p.ranks)) / gigabyte,
		ActivationsGB: activations / gigabyte, MemoryGB: float64(p.capacity) / gigabyte,
	}
	if !p.GPU {
		plan.OtherGB = (float64(p.fixed) + hostExtra + hostSlack*activations) / gigabyte
	}
	plan.PeakGB = plan.FrozenGB + plan.TrainedGB + plan.ActivationsGB + plan.OtherGB
	return plan
}

// budgets are the micro-batches to choose from. Below the last, matrix products lose more than recomputing costs.
// On a CPU, twice the first would save a tenth of the time and take a third more memory.
func (p planner) budgets() []int {
	if p.GPU {
		return []int{4096, 2048, 1024}
	}
	return []int{512, 256}
}

// choose takes the largest micro-batch that fits as it is, or else the smallest with as few recomputed layers as will do.
func (p planner) choose(budgets ...int) (plan MemoryPlan) {
	for _, budget := range budgets {
		if plan = p.estimate(budget, 0); plan.fits() {
			return plan
		}
	}
	for !plan.fits() && plan.RecomputedLayers < p.Layers {
		plan = p.estimate(plan.MicroBatchTokens, plan.RecomputedLayers+1)
	}
	return plan
}

// settle applies the settings that override a plan. A resumed run keeps its micro-batch if it can, which keeps it exact.
func (t *trainer) settle(p planner) (MemoryPlan, error) {
	plan := p.choose(p.budgets()...)
	if budget := cmp.Or(t.MicroBatchTokens, t.state.MicroBatchTokens); budget > 0 {
		if kept := p.choose(budget); t.MicroBatchTokens > 0 || kept.fits() || !plan.fits() {
			plan = kept
		} else {
			fmt.Fprintf(t.log, "Note: passes of %d tokens no longer fit, so the rounding and the dropout will differ from here on.\n", budget)
		}
	}
	if t.RecomputeLayers != nil {
		plan = p.estimate(plan.MicroBatchTokens, min(*t.RecomputeLayers, p.Layers))
	}
	if plan.PeakGB > planError*plan.MemoryGB {
		return plan, fmt.Errorf("the run needs about %v; its longest row has %d tokens. Lower rank or max_length, or use more ranks or a larger device", plan, p.tokens)
	}
	return plan, nil
}

// planMemory plans for the rank with the least memory, since all must cut a batch alike.
func (t *trainer) planMemory() error {
	d := t.model.Device
	var memory tensor.Memory
	if err := t.team.agree(d.Run(func() { memory = d.Memory() })); err != nil {
		return err
	}
	if d.IsCPU() {
		memory.Free /= t.team.LocalSize
	}
	free, freeErr := t.team.poll(float64(memory.Free))
	fixed, fixedErr := t.team.poll(float64(memory.Fixed))
	if err := cmp.Or(freeErr, fixedErr); err != nil {
		return err
	}
	memory = tensor.Memory{Free: int(slices.Min(free)), Fixed: int(slices.Max(fixed))}
	t.planner = t.newPlanner(model.Hardware{GPU: !d.IsCPU(), DType: t.model.DType}, t.team.Size, memory)
	var err error
	t.plan, err = t.settle(t.planner)
	t.state.MicroBatchTokens = t.plan.MicroBatchTokens
	return err
}

// tryLargest runs the largest pass of the longest rows, and recomputes more layers until it fits.
// On a CPU that costs seconds, so it is done only where memory is tight.
func (t *trainer) tryLargest(ctx context.Context) error {
	d := t.model.Device
	if d.IsCPU() && t.plan.PeakGB < t.plan.MemoryGB/2 {
		return nil
	}
	scenes := byScene(t.corpus.train)
	longest := func(rows []*sample) int {
		return slices.MaxFunc(rows, func(a, b *sample) int { return a.tokens - b.tokens }).tokens
	}
	slices.SortStableFunc(scenes, func(a, b []*sample) int { return longest(b) - longest(a) })
	slices.SortStableFunc(scenes[0], func(a, b *sample) int { return b.tokens - a.tokens })
	rows := slices.Concat(scenes[:min(len(scenes), t.BatchSize)]...)
	packs, err := packBatch(rows[:min(len(rows), t.BatchSize)], t.variant, t.plan.MicroBatchTokens, alone)
	if err != nil {
		return err
	}
	p, err := t.startPack(loadedPack{pack: slices.MaxFunc(packs, func(a, b *pack) int { return len(a.input.IDs) - len(b.input.IDs) })})()
	for {
		failed := t.onDevice(ctx, err, func() { t.accumulate(p, count(p.samples), 1) })
		if cleared := t.onDevice(context.Background(), nil, t.optimizer.clearGradients); !tensor.IsOutOfMemory(failed) {
			return cmp.Or(failed, cleared)
		}
		if t.plan.RecomputedLayers == t.plan.Layers || t.RecomputeLayers != nil {
			return fmt.Errorf("a pass of %d tokens, with %v, does not fit: %w", len(p.input.IDs), p.samples[0], failed)
		}
		t.plan = t.planner.estimate(t.plan.MicroBatchTokens, min(t.plan.RecomputedLayers+t.plan.Layers/8+1, t.plan.Layers))
	}
}
