package train

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// TestEveryTargetSeesJustItsOwnRow packs rows over a tiny alphabet, so that they share prefixes of
// every kind, and rebuilds each target's context from the attention rule alone.
func TestEveryTargetSeesJustItsOwnRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rows []row
		bySample := map[*sample]row{}
		for _, ids := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 2), 2, 9), 1, 12).Draw(t, "rows") {
			first := rapid.IntRange(1, len(ids)-1).Draw(t, "first target")
			r := row{sample: &sample{}, keys: ids[:len(ids)-1]}
			r.Prompt = prompt.Prompt{IDs: ids, Positions: make([][3]int, len(ids)), Supervised: []prompt.Span{{Start: first, End: len(ids)}}}
			rows, bySample[r.sample] = append(rows, r), r
		}
		var p pack
		for _, tree := range growTrees(rows, rapid.IntRange(1, 40).Draw(t, "budget")) {
			p.add(tree)
		}
		var ends, depths []int
		for _, tree := range p.trees {
			for _, end := range tree.Ends {
				ends = append(ends, len(depths)+end)
			}
			depths = append(depths, tree.Depths...)
		}

		for i, s := range p.samples {
			r := bySample[s]
			delete(bySample, s)
			for n, at := range slices.Collect(prompt.Indices(r.Supervised)) {
				query := p.supervised[p.firstTargets[i]+n]
				var seen []int
				for key := range query + 1 {
					if query < ends[key] && depths[key] == len(seen) {
						seen = append(seen, p.input.IDs[key])
					} else if query < ends[key] {
						t.Fatalf("token %d of row %v has position %d", len(seen), r.IDs, depths[key])
					}
				}
				if seen = append(seen, p.targets[p.firstTargets[i]+n]); !slices.Equal(seen, r.IDs[:at+1]) {
					t.Fatalf("row %v is packed as %v", r.IDs[:at+1], seen)
				}
			}
		}
		if len(bySample) != 0 {
			t.Fatalf("%d rows were dropped", len(bySample))
		}
	})
}

func TestBatchesCoverEachEpochOnceAndResumeAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		views := []view{{digest: [32]byte{1}}, {digest: [32]byte{2}}, {digest: [32]byte{3}}}
		var samples []*sample
		for _, which := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 20).Draw(t, "photos") {
			samples = append(samples, &sample{views: views[which:min(which+1, 3)]})
		}
		r := Recipe{
			Epochs: rapid.IntRange(1, 3).Draw(t, "epochs"), BatchSize: rapid.IntRange(1, 25).Draw(t, "batch size"),
			GroupSize: rapid.IntRange(1, 5).Draw(t, "group size"), Shuffle: true, Seed: rapid.Uint64().Draw(t, "seed"),
		}
		all := slices.Collect(r.batches(samples, 0))
		if steps, seen := r.totals(len(samples)); len(all) != steps || len(slices.Concat(all...)) != seen {
			t.Fatalf("%d batches for %d steps", len(all), steps)
		}
		for epoch := range slices.Chunk(slices.Concat(all...), len(samples)) {
			for _, s := range samples {
				if !slices.Contains(epoch, s) {
					t.Fatal("an epoch lacks a sample")
				}
			}
		}
		done := rapid.IntRange(0, len(all)).Draw(t, "done")
		if !slices.EqualFunc(slices.Collect(r.batches(samples, done)), all[done:], slices.Equal) {
			t.Fatal("the resumed batches differ")
		}
	})
}
