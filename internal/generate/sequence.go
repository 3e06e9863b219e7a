package generate

import "github.com/fovea-vlm/fovea/internal/model"

// A Reader gives one sequence's tokens to the decoder.
type Reader func(Feed) ([]Step, error)

// A sequence feeds tokens to the decoder. With each it can feed guesses at those to follow, since a
// pass over a few tokens costs about the same as one, and a right guess then needs no pass of its own.
type sequence struct {
	read  Reader
	room  int    // for more tokens, after those that were chosen
	next  int    // the position of the token after them
	ahead []Step // after each guess that was fed
}

// advance appends one token.
func (s *sequence) advance(token int, guess func() []int) (Step, error) {
	if len(s.ahead) > 0 && s.ahead[0].token == token {
		next := s.ahead[0]
		s.ahead, s.next, s.room = s.ahead[1:], s.next+1, s.room-1
		return next, nil
	}
	return s.feed(model.Input{}.Then(s.next, token), guess())
}

// feed appends an input and the guesses that fit, and returns the step after the input.
func (s *sequence) feed(in model.Input, guesses []int) (Step, error) {
	first := s.next == 0
	s.next, s.room = in.Next(), s.room-len(in.IDs)
	guesses = guesses[:min(len(guesses), s.room)]
	steps, err := s.read(Feed{Input: in.Then(s.next, guesses...), First: first, Forget: len(s.ahead), Wanted: 1 + len(guesses)})
	if err != nil {
		return Step{}, err
	}
	s.ahead = steps[1:]
	return steps[0], nil
}

// LogProbs returns the log-probability of each token of a reply to a prompt.
func LogProbs(prompt model.Input, reply []int, read Reader) ([]float64, error) {
	steps, err := read(Feed{Input: prompt.Then(prompt.Next(), reply[:len(reply)-1]...), First: true, Wanted: len(reply)})
	logProbs := make([]float64, len(steps))
	for i, step := range steps {
		logProbs[i] = float64(step.logProbs[reply[i]])
	}
	return logProbs, err
}
