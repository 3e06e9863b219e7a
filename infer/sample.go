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
	best, highest := 0, logProbs[0]
	for token, logProb := range logProbs {
		if logProb > highest {
			best, highest = token, logProb
		}
	}
	top := float64(highest)
	if math.IsNaN(top) || math.IsInf(top, 0) {
		return 0, errors.New("the model's output is not finite: its weights or the adapter's are damaged, or float16 overflowed")
	}
	if s.temperature == 0 {
		return best, nil
	}
	weight := func(token int) float64 { return math.Exp((float64(logProbs[token]) - top) / s.temperature) }
	if s.topP < 1 {
		return s.draw(s.nucleus(s.weigh(logProbs, math.Inf(-1), weight))), nil
	}
	// Nearly all tokens are light, and weighing them would take longer than a GPU's pass. Each is given the most
	// that it could weigh instead, and if it is then drawn, it is kept only by its true share of that.
	const logLight = -14
	least, light := top+logLight*s.temperature, math.Exp(logLight)
	heavy, total := s.weigh(logProbs, least, weight)
	for {
		if s.random.Float64()*(total+light*float64(len(logProbs))) < total {
			return s.draw(heavy, total), nil
		}
		if token := s.random.IntN(len(logProbs)); float64(logProbs[token]) < least && s.random.Float64()*light < weight(token) {
			return token, nil
		}
	}
}

type candidate struct {
	token  int
	weight float64 // the likeliest token's is 1
}

// weigh returns the tokens with at least some log-probability, and their total weight.
func (s *Sampler) weigh(logProbs []float32, least float64, weight func(token int) float64) (kept []candidate, total float64) {
	kept = s.scratch[:0]
	for token, logProb := range logProbs {
		if float64(logProb) >= least {
			kept = append(kept, candidate{token, weight(token)})
			total += kept[len(kept)-1].weight
		}
	}
	s.scratch = kept
	return kept, total
}

// nucleus returns the fewest tokens that have topP of the weight.
func (s *Sampler) nucleus(all []candidate, total float64) (kept []candidate, weight float64) {
	// Tokens this light cannot be needed, even all together, which leaves few to sort.
	light := min((1-s.topP)*total/float64(len(all)), 1)
	kept = slices.DeleteFunc(all, func(c candidate) bool { return c.weight < light })
	slices.SortStableFunc(kept, func(a, b candidate) int { return cmp.Compare(b.weight, a.weight) })
	for i, c := range kept {
		if weight += c.weight; weight >= s.topP*total {
			return kept[:i+1], weight
		}
	}
	return kept, weight
}

func (s *Sampler) draw(from []candidate, total float64) int {
	left := s.random.Float64() * total
	for _, c := range from {
		if left -= c.weight; left < 0 {
			return c.token
		}
	}
	return from[len(from)-1].token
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
