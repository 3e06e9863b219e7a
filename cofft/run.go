package cofft

import (
	"fmt"
	"image"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// A run is one answer in the making. Its result's tokens are the chain, R.
type run struct {
	Options
	Session
	request    infer.Request
	prompt     Prompt
	random     *rand.Rand
	thermostat thermostat
	whole      image.Rectangle
	view       image.Rectangle
	question   Map // its ratio
	result     Result
}

func newRun(options Options, request infer.Request, session Session) *run {
	whole := image.Rectangle{Max: request.Images[0].Bounds().Size()}
	r := &run{
		Options: options, Session: session, request: request, prompt: session.Prompt(), whole: whole, view: whole,
		random: rand.New(rand.NewPCG(request.Seed, 0)), thermostat: thermostat{temperatures: options.Temperatures},
	}
	r.result.PromptTokenIDs, r.result.TokenIDs, r.result.LogProbs = r.prompt.TokenIDs, []int{}, []float64{}
	if options.readsAttention() {
		r.question = r.ratio(r.prompt.Question, r.prompt.Description)
		r.result.Grid, r.result.QuestionMap = r.prompt.Grid, r.normalize(r.question)
	}
	return r
}

// reason is Algorithm 1.
func (r *run) reason() (Result, error) {
	if r.room() < 1 {
		return Result{}, fmt.Errorf("%w: it has %d tokens, which leave the context no room to reason", infer.ErrTooLong, len(r.prompt.TokenIDs))
	}
	for r.result.StopReason == "" {
		started := time.Now()
		step, chosen, err := r.foresee()
		if err != nil {
			return Result{}, err
		}
		r.commit(&step, chosen)
		if r.view = r.whole; r.Crop && r.result.StopReason == "" {
			if err := r.refocus(&step); err != nil {
				return Result{}, err
			}
		}
		step.Focus, step.Seconds = geom.Of(r.view), time.Since(started).Seconds()
		r.result.Steps = append(r.result.Steps, step)
		r.show()
	}
	err := r.conclude()
	r.result.FLOPs = 6 * float64(r.result.GeneratedTokens) * float64(r.prompt.Weights)
	return r.result, err
}

// show gives OnStep the result so far. It needs no deep copy, since its lists only grow and a finished step never changes.
func (r *run) show() {
	if r.request.OnStep != nil {
		soFar := r.result
		soFar.StopReason = ""
		r.request.OnStep(soFar)
	}
}

// room returns the tokens that a sample may have, and still leave some for an answer.
func (r *run) room() int { return r.prompt.Room - len(r.result.TokenIDs) - answerReserve }

// foresee is lines 6 to 21: it draws the samples, scores them and chooses one.
func (r *run) foresee() (step Step, chosen *draft, err error) {
	step = Step{View: geom.Of(r.view), Candidates: make([]Candidate, r.Samples)}
	drafts, writers := make([]*draft, r.Samples), make([]Writer, r.Samples)
	for i := range drafts {
		temperature := r.thermostat.draw(r.random)
		drafts[i] = &draft{
			Vocabulary: r.Session, sampler: infer.NewSampler(temperature, 0, r.random.Uint64()),
			marker: r.Marker, isLine: notBlank, steps: r.Foresight, stepTokens: r.StepTokens, room: r.room(),
		}
		writers[i], step.Candidates[i].Temperature = drafts[i], temperature
	}
	chainLogProb, attention, err := r.Sample(r.view, r.result.TokenIDs, writers)
	if err != nil {
		return step, nil, err
	}
	agreements, progress := make(Map, r.Samples), make(Map, r.Samples)
	for i, d := range drafts {
		c := &step.Candidates[i]
		c.Text, c.TokenIDs, c.EProb = r.Text(d.tokens), d.tokens, d.progress(chainLogProb, len(r.result.TokenIDs))
		if r.readsAttention() {
			ratio := r.ratio(attention[i], r.prompt.Description)
			c.EAtt, c.Map = r.agreement(r.question, ratio), r.normalize(ratio)
		}
		agreements[i], progress[i] = c.EAtt, c.EProb
		r.result.GeneratedTokens += len(d.tokens)
	}
	scores := combine(softmax(agreements), softmax(progress), func(a, p float64) float64 { return r.Lambda*a + (1-r.Lambda)*p })
	for i, score := range scores {
		step.Candidates[i].Score = score
	}
	const tie = 1e-6 // equal samples differ by rounding, which their place in the batch decides
	best := slices.Max(scores)
	step.Chosen = slices.IndexFunc(scores, func(score float64) bool { return score >= best-tie })
	return step, drafts[step.Chosen], nil
}

// commit is line 22, and section B.4's rules for stopping.
func (r *run) commit(step *Step, chosen *draft) {
	tokens, endsTurn := chosen.firstStep()
	step.Text = strings.TrimSpace(r.Text(tokens))
	repeats := r.repeats(step.Text)
	if !repeats {
		r.extend(tokens, chosen.logProbs[:len(tokens)])
	}
	switch {
	case strings.Contains(r.Text(r.result.TokenIDs), r.Marker):
		r.result.StopReason = Complete
	case endsTurn:
		r.result.StopReason = infer.EndOfTurn
	case repeats:
		r.result.StopReason = Converged
	case len(r.result.Steps)+1 == r.MaxSteps:
		r.result.StopReason = StepLimit
	case r.room() < 1:
		r.result.StopReason = infer.Length
	}
}

func (r *run) extend(tokens []int, logProbs []float64) {
	r.result.TokenIDs, r.result.LogProbs = append(r.result.TokenIDs, tokens...), append(r.result.LogProbs, logProbs...)
}

var numbering = regexp.MustCompile(`^[\s*#]*(step\s*\d+[\s*:.)]*|\d+[.)]\s+)`)

// gist is a step's text without its number or its case.
func gist(text string) string { return numbering.ReplaceAllString(strings.ToLower(text), "") }

// repeats reports whether a step says what an earlier one did. A bare heading or a lone bracket says nothing.
func (r *run) repeats(text string) bool {
	return hasWords(gist(text)) && slices.ContainsFunc(r.result.Steps, func(earlier Step) bool { return gist(earlier.Text) == gist(text) })
}

// refocus is lines 23 to 36.
func (r *run) refocus(step *Step) error {
	chain, err := r.Attention(r.result.TokenIDs)
	if err != nil {
		return err
	}
	explored, future := r.Relative(chain, r.prompt.Description), step.Candidates[step.Chosen].Map
	step.Gate = new(r.weigh(r.prompt.Grid, geom.Of(r.whole), r.result.QuestionMap, explored, future))
	if step.Gate.Open() {
		r.view = step.Gate.Window.Pixels(r.whole)
	}
	return nil
}
