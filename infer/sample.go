package infer

import (
	"errors"
	"math"
	"math/rand/v2"
)

// Sampler chooses the tokens of one answer.
type Sampler struct {
	temperature float64
	random      *rand.Rand
}

// NewSampler returns a sampler, which is greedy at temperature 0.
func NewSampler(temperature float64, seed uint64) *Sampler {
	return &Sampler{temperature, rand.New(rand.NewPCG(seed, 0))}
}

// Choose picks a token, given each one's log-probability.
func (s *Sampler) Choose(logProbs []float32) (int, error) {
	best := 0
	for token, logProb := range logProbs {
		if logProb > logProbs[best] {
			best = token
		}
	}
	top := float64(logProbs[best])
	if math.IsNaN(top) || math.IsInf(top, 0) {
		return 0, errors.New("the model's output is not finite: its weights or the adapter's are damaged, or float16 overflowed")
	}
	if s.temperature == 0 {
		return best, nil
	}
	// Each token replaces the choice so far with its share of the weight so far.
	chosen, total := best, 0.0
	for token, logProb := range logProbs {
		weight := math.Exp((float64(logProb) - top) / s.temperature)
		if total += weight; s.random.Float64()*total < weight {
			chosen = token
		}
	}
	return chosen, nil
}
