package infer

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// Sampler chooses the tokens of one answer.
type Sampler struct {
	temperature float64
	topP        float64
	random      *rand.Rand
	scratch     []candidate
}

// NewSampler returns a sampler, which is greedy at temperature 0. A topP of 0 leaves no token out.
func NewSampler(temperature, topP float64, seed uint64) *Sampler {
	return &Sampler{temperature: temperature, topP: cmp.Or(topP, 1), random: rand.New(rand.NewPCG(seed, 0))}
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
	candidates, total := s.candidates(logProbs, top)
	left := s.random.Float64() * total
	for _, c := range candidates {
		if left -= c.weight; left < 0 {
			return c.token, nil
		}
	}
	return best, nil
}

type candidate struct {
	token  int
	weight float64 // the likeliest token's is 1
}

// negligible is the logarithm of a weight that no vocabulary could add up to a millionth.
const negligible = -30

// candidates returns the tokens that may be drawn, and their total weight.
func (s *Sampler) candidates(logProbs []float32, top float64) (kept []candidate, total float64) {
	kept = s.scratch[:0]
	for token, logProb := range logProbs {
		if scaled := (float64(logProb) - top) / s.temperature; scaled > negligible {
			kept = append(kept, candidate{token, math.Exp(scaled)})
			total += kept[len(kept)-1].weight
		}
	}
	if s.scratch = kept; s.topP == 1 {
		return kept, total
	}
	// Tokens this light cannot be needed, even all together, which leaves few to sort.
	light := (1 - s.topP) * total / float64(len(kept))
	kept = slices.DeleteFunc(kept, func(c candidate) bool { return c.weight < min(light, 1) })
	slices.SortStableFunc(kept, func(a, b candidate) int { return cmp.Compare(b.weight, a.weight) })
	nucleus := 0.0
	for i, c := range kept {
		if nucleus += c.weight; nucleus >= s.topP*total {
			return kept[:i+1], nucleus
		}
	}
	return kept, nucleus
}

// Likeliest returns the count likeliest tokens, in order.
func Likeliest(logProbs []float32, count int) (tokens []int) {
	for token, logProb := range logProbs {
		at := len(tokens)
		for at > 0 && logProb > logProbs[tokens[at-1]] {
			at--
		}
		if at < count {
			tokens = slices.Insert(tokens, at, token)[:min(len(tokens)+1, count)]
		}
	}
	return tokens
}
