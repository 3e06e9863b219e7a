package generate

import (
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
)

// A sequence feeds tokens to the decoder. With each it can feed guesses at those to follow, since a
// pass over a few tokens costs about the same as one, and a right guess then needs no pass of its own.
type sequence struct {
	*model.Variant
	cache    *nn.KVCache
	capacity int
	next     int    // the position of the token after those that were chosen
	ahead    []step // after each guess that was fed
}

// A step is what the decoder says after a token.
type step struct {
	token    int
	logProbs []float32 // of the next one
	hidden   []float32 // kept only for a seg adapter
}

func newSequence(v *model.Variant, capacity int) *sequence {
	return &sequence{Variant: v, cache: v.NewKVCache(capacity), capacity: capacity}
}

// advance appends one token.
func (s *sequence) advance(token int, guess func() []int) step {
	if len(s.ahead) > 0 && s.ahead[0].token == token {
		next := s.ahead[0]
		s.ahead, s.next = s.ahead[1:], s.next+1
		return next
	}
	s.cache.Keep(s.cache.Len() - len(s.ahead))
	return s.feed(model.Input{}.Then(s.next, token), guess())
}

// feed appends an input and the guesses that fit, and returns the step after the input.
func (s *sequence) feed(in model.Input, guesses []int) step {
	guesses = guesses[:min(len(guesses), s.capacity-s.cache.Len()-len(in.IDs))]
	s.next = in.Next()
	in = in.Then(s.next, guesses...)
	steps := make([]step, 1+len(guesses))
	s.Device.Scope(func() {
		hidden := s.Forward(s.cache.Append(len(in.IDs)), in).Narrow(0, -len(steps), len(steps))
		logProbs := s.Logits(hidden).LogSoftmax().Floats()
		vocabulary := len(logProbs) / len(steps)
		for i := range steps {
			steps[i] = step{token: in.IDs[len(in.IDs)-len(steps)+i], logProbs: logProbs[i*vocabulary:][:vocabulary]}
			if s.Masks != nil {
				steps[i].hidden = hidden.Narrow(0, i, 1).Floats()
			}
		}
	})
	s.ahead = steps[1:]
	return steps[0]
}
