package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// randomFor returns the random numbers for one choice about a photo. They depend on nothing but the
// seed, the photo's content and the label, so every builder makes that choice alike.
func (b *builder) randomFor(p *photo, label string) *rand.Rand {
	key := rank(p.digest, b.Seed)
	key = sha256.Sum256(append(key[:], label...))
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(key[:]), binary.LittleEndian.Uint64(key[8:])))
}

func pick[T any](rng *rand.Rand, items []T) T { return items[rng.IntN(len(items))] }

// pickWeighted returns an index with a chance in proportion to its weight, or -1 if all are zero.
func pickWeighted(rng *rand.Rand, weights []float64) int {
	chosen, total := -1, 0.0
	for i, weight := range weights {
		if total += weight; weight > 0 && rng.Float64()*total < weight {
			chosen = i
		}
	}
	return chosen
}

func shuffled[T any](rng *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	rng.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func between(rng *rand.Rand, low, high float64) float64 { return low + (high-low)*rng.Float64() }
