package train

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func residentBytes() int {
	debug.FreeOSMemory()
	var size, resident int
	testkit.Must(fmt.Sscan(string(testkit.Must(os.ReadFile("/proc/self/statm"))), &size, &resident))
	return resident * os.Getpagesize()
}

func TestMemoryIsFlatOver500Steps(t *testing.T) {
	c := referenceRun(t, "smolvlm")
	c.Device = "cpu"
	tr := started(t, c)
	runTo := func(step int) (live, resident int) {
		tr.Steps = step
		testkit.Check(tr.train(t.Context()))
		return tr.model.Device.Live(), residentBytes()
	}
	liveBefore, before := runTo(50)
	liveAfter, after := runTo(550)
	if liveAfter != liveBefore || after > before+4<<20 {
		t.Errorf("live tensors went from %d to %d, and resident bytes from %d to %d", liveBefore, liveAfter, before, after)
	}
}

func TestRecomputationGivesTheSameGradients(t *testing.T) {
	fixture.Each(t, []string{"llava", "qwen"}, func(t *testing.T, family string) {
		c := referenceRun(t, family)
		c.Dropout = 0.3
		tr, within := started(t, c), 0.0
		if !tr.model.Device.IsCPU() { // CUDA adds in no fixed order
			within = 1e-5
		}
		want, _ := gradients(t, tr, 5)
		for tr.plan.RecomputedLayers = 1; tr.plan.RecomputedLayers <= tr.plan.Layers; tr.plan.RecomputedLayers++ {
			got, _ := gradients(t, tr, 5)
			testkit.Near(t, "gradients", got, want, within)
		}
		tr.Dropout, tr.plan.RecomputedLayers = 0, 0
		if without, _ := gradients(t, tr, 5); slices.Equal(without, want) {
			t.Error("dropout changes nothing")
		}
	})
}

func TestThePlanGivesUpTokensAndThenRecomputesNoMoreThanItMust(t *testing.T) {
	p := planner{
		Hardware: model.Hardware{GPU: true, DType: tensor.BFloat16}, ranks: 8, batchSize: 128, tokens: 700, targets: 100,
		Footprint: model.Footprint{Frozen: 14e9, Trained: 3e8, Layers: 32, Kept: 2e5, Input: 8e3},
	}
	for capacity, want := range map[int][2]int{80e9: {4096, 0}, 40e9: {2048, 0}, 26e9: {1024, 0}, 22e9: {1024, 16}, 10e9: {1024, 32}} {
		p.capacity = capacity
		if plan := p.choose(p.budgets()...); [2]int{plan.MicroBatchTokens, plan.RecomputedLayers} != want {
			t.Errorf("got %v, want %v", plan, want)
		}
	}
}

func TestTheMemorySettings(t *testing.T) {
	c := referenceRun(t, "llava")
	c.MemoryGB = 0.001
	_, err := Run(t.Context(), c, nil)
	testkit.Mentions(t, err, "the run needs about", "2 of 2 layers recomputed")

	roomy := referenceRun(t, "llava")
	roomy.Device, c.Device = "cpu", "cpu"
	c.MemoryGB = 1.5 * started(t, roomy).plan.PeakGB // tight enough for the trial
	testkit.Must(Run(t.Context(), c, nil))
	losses, _ := readLosses(c)
	testkit.Near(t, "losses after a trial", losses, fixture.Read("llava").Losses, fixture.Tolerance)
}

func TestDryRun(t *testing.T) {
	c := referenceRun(t, "llava")
	c.Out, c.Device, c.MemoryGB, c.Nproc = filepath.Join(c.Out, "run"), "cuda", 24, 8
	text := testkit.Must(DryRun(t.Context(), c, nil)).String()
	for _, want := range []string{"on 8 x cuda", "of 24.0 GB", "layers.*.mlp.up_proj.lora_A.weight", "USER: ‹16 image tokens›", "ASSISTANT:⟦ Yes", "</s>⟧"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
	if _, err := os.Stat(c.Out); err == nil {
		t.Error("the run's folder was made")
	}
}

func TestRanksShareTreesByTokens(t *testing.T) {
	var trees [][]row
	for _, size := range []int{3, 10, 2, 6, 4, 5} {
		trees = append(trees, []row{{keys: make([]int, size)}})
	}
	for rank := range 3 {
		if tokens := treeSize(slices.Concat(share{rank, 3}.of(trees)...)); tokens != []int{10, 11, 9}[rank] {
			t.Errorf("rank %d has %d tokens", rank, tokens)
		}
	}
}
