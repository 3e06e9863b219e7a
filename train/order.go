package train

import (
	"iter"
	"math/rand/v2"
	"slices"
)

// totals returns the number of steps in a run over some rows, and the number of samples it sees.
func (r Recipe) totals(rows int) (steps, samples int) {
	if r.Steps > 0 {
		return r.Steps, r.Steps * r.BatchSize
	}
	samples = r.Epochs * rows
	return (samples + r.BatchSize - 1) / r.BatchSize, samples
}

// batches yields each step's samples, after the steps already done. Batches run on across epochs, so
// only the run's last can be short. They depend on nothing but the recipe, so a step count is a full cursor.
func (r Recipe) batches(samples []*sample, done int) iter.Seq[[]*sample] {
	return func(yield func([]*sample) bool) {
		_, total := r.totals(len(samples))
		var epoch, batch []*sample
		for seen := done * r.BatchSize; seen < total; seen++ {
			if epoch == nil || seen%len(samples) == 0 {
				epoch = r.epoch(samples, seen/len(samples))
			}
			batch = append(batch, epoch[seen%len(samples)])
			if len(batch) == r.BatchSize || seen == total-1 {
				if !yield(batch) {
					return
				}
				batch = nil
			}
		}
	}
}

// epoch returns one pass over the samples. Rows on one image are shuffled as small groups, so
// that they meet in a batch and share the image's tokens.
func (r Recipe) epoch(samples []*sample, number int) []*sample {
	if !r.Shuffle {
		return samples
	}
	random := rand.New(rand.NewPCG(r.Seed, uint64(number)))
	var groups [][]*sample
	for _, rows := range byScene(samples) {
		shuffle(random, rows)
		groups = slices.AppendSeq(groups, slices.Chunk(rows, r.GroupSize))
	}
	shuffle(random, groups)
	return slices.Concat(groups...)
}

// byScene gathers samples that show the same images, in order of first appearance. One with no image stands alone.
func byScene(samples []*sample) [][]*sample {
	var groups [][]*sample
	index := map[string]int{}
	for _, s := range samples {
		scene := s.scene()
		if i, known := index[scene]; known && scene != "" {
			groups[i] = append(groups[i], s)
		} else {
			index[scene], groups = len(groups), append(groups, []*sample{s})
		}
	}
	return groups
}

func shuffle[T any](random *rand.Rand, items []T) {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
