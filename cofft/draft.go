package cofft

import (
	"slices"
	"strings"
	"unicode"

	"github.com/fovea-vlm/fovea/infer"
)

// A draft is the [Writer] of one sample. It cuts the tokens into steps: a step is a line that is not blank.
type draft struct {
	Vocabulary
	sampler           *infer.Sampler
	marker            string
	isLine            func(string) bool // other lines join the next
	steps, stepTokens int               // its limits
	room              int

	tokens   []int
	logProbs []float64
	ends     []int // of its finished steps, in tokens
}

func notBlank(text string) bool { return strings.TrimSpace(text) != "" }

func hasWords(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return unicode.In(c, unicode.Letter, unicode.Number) })
}

// Write implements [Writer].
func (d *draft) Write(logProbs []float32) (token int, more bool, err error) {
	if token, err = d.sampler.Choose(logProbs); err != nil {
		return 0, false, err
	}
	d.tokens, d.logProbs = append(d.tokens, token), append(d.logProbs, float64(logProbs[token]))
	step := d.tokens
	if len(d.ends) > 0 {
		step = step[d.ends[len(d.ends)-1]:]
	}
	last := d.EndsTurn(token) || len(d.tokens) == d.room
	endsLine := strings.Contains(d.Text([]int{token}), "\n") && d.isLine(d.Text(step))
	if !last && !endsLine && len(step) < d.stepTokens {
		return token, true, nil
	}
	d.ends = append(d.ends, len(d.tokens))
	return token, !last && len(d.ends) < d.steps && !strings.Contains(d.Text(d.tokens), d.marker), nil
}

// progress is lines 15 and 16: how far the sample's steps raise a chain's mean log-probability. An empty chain's is 0.
func (d *draft) progress(chainLogProb float64, chainTokens int) float64 {
	before, total := chainLogProb/float64(max(chainTokens, 1)), 0.0
	for _, end := range d.ends {
		total += (chainLogProb+sum(d.logProbs[:end]))/float64(chainTokens+end) - before
	}
	return total / float64(len(d.ends))
}

// firstStep returns the tokens of the first step, without one that ends the turn.
func (d *draft) firstStep() (tokens []int, endsTurn bool) {
	tokens = slices.DeleteFunc(slices.Clone(d.tokens[:d.ends[0]]), d.EndsTurn)
	return tokens, len(tokens) < d.ends[0]
}
