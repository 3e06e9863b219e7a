package report

import (
	"cmp"
	"fmt"
	"html/template"
	"image"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
)

var cofftLayout = sync.OnceValue(func() *template.Template { return layoutOf("cofft") })

var endings = map[infer.StopReason]string{
	cofft.Complete:  "marked complete by the model",
	cofft.Converged: "a step repeated an earlier one",
	cofft.StepLimit: "stopped at the step limit",
	infer.EndOfTurn: "the model ended its turn",
	infer.Length:    "stopped by a full context",
}

// cofftStory is what the template shows of a result.
type cofftStory struct {
	cofft.Result
	Ending   string
	Attended bool    // attention was read, though a stored result has no maps of it
	Photo    *figure // stored once, for all the others
	Overview *figure
	Rounds   []round
	Timeline timeline
}

// A round is what the template shows of a step.
type round struct {
	cofft.Step
	Number   int
	Zoomed   bool
	Repeated bool // so it was not added to the chain
	Samples  []sample

	Seen, Placing, Crop *figure
	// The gate's two sides, as multiples of the image's mean.
	Reached, Needed float64
}

// A sample is a candidate. The chosen one's text is split after its first step.
type sample struct {
	cofft.Candidate
	Chosen           bool
	First, Lookahead string
	Figure           *figure
}

// Attended reports whether the sample has an attention score.
func (s sample) Attended() bool { return s.Map != nil || s.EAtt != 0 }

// WriteCoFFT writes the page for CoFFT's answer to a question about an image.
func WriteCoFFT(w io.Writer, img image.Image, question string, result cofft.Result) error {
	if err := checkImage(img); err != nil {
		return err
	}
	story := newCoFFTStory(storedPhoto(img, photoName, largeSide), result)
	return page{Method: "CoFFT", Question: question, Answer: result.Answer, Story: story}.write(w, cofftLayout())
}

func newCoFFTStory(photo *figure, result cofft.Result) cofftStory {
	story := cofftStory{
		Result:   result,
		Ending:   cmp.Or(endings[result.StopReason], string(result.StopReason)),
		Photo:    photo,
		Overview: photo.share(photo.View, "The whole image"),
		Timeline: cofftTimeline(result),
	}
	story.Overview.addHeat(result.Grid, result.QuestionMap)
	for i, step := range result.Steps {
		r := newRound(step, result.Grid, photo)
		r.Number, r.Repeated = i+1, i+1 == len(result.Steps) && result.StopReason == cofft.Converged
		story.Rounds = append(story.Rounds, r)
		story.Attended = story.Attended || step.Gate != nil || slices.ContainsFunc(r.Samples, sample.Attended)
	}
	return story
}

// markCrops draws on the overview each window that the view has moved to, with the first step that looks there.
func (s cofftStory) markCrops() {
	for _, r := range s.Rounds {
		if f := s.Overview; r.Focus != f.View && !slices.Contains(f.Regions, r.Focus) {
			f.Regions = append(f.Regions, r.Focus)
			f.pointOut(r.Focus, fmt.Sprint("step ", r.Number+1))
		}
	}
}

func cofftTimeline(result cofft.Result) timeline {
	t, left := timeline{Seconds: result.Seconds}, result.Timings.Decode
	t.add("prompt", result.Timings.Prefill)
	for _, step := range result.Steps {
		t.add("steps", step.Seconds)
		left -= step.Seconds
	}
	if result.Prompted {
		t.add("answer", max(left, 0))
	}
	return t
}

func newRound(step cofft.Step, grid cofft.Grid, photo *figure) round {
	whole := photo.View
	r := round{Step: step, Zoomed: step.View != whole, Seen: photo.share(step.View, "The view that the samples were drawn in")}
	for i, candidate := range step.Candidates {
		s := sample{Candidate: candidate, Chosen: i == step.Chosen, Figure: photo.share(whole, "The sample's attention")}
		s.Figure.addHeat(grid, candidate.Map)
		if s.Lookahead = strings.TrimSpace(candidate.Text); s.Chosen {
			s.First, s.Lookahead = step.Text, after(step.Text, s.Lookahead)
		}
		r.Samples = append(r.Samples, s)
	}
	if gate := step.Gate; gate != nil {
		r.Placing, r.Crop = photo.share(whole, "The map that places the view, and its best window"), photo.share(step.Focus, "The next view")
		r.Placing.addHeat(grid, gate.Map)
		r.Placing.Regions, r.Placing.Caption = []geom.Box{gate.Window}, "The best window"
		r.Crop.Caption = "Next view · " + r.Crop.Size()
		mean := cmp.Or(gate.Mean, 1)
		r.Reached, r.Needed = gate.Best/mean, (gate.Mean+gate.Margin)/mean
	}
	return r
}

// after returns what follows a sample's first step, which the token cap may have cut inside a character.
func after(first, text string) string {
	whole := strings.TrimRight(first, "\uFFFD") // also trims bytes that are no character
	return strings.TrimSpace(strings.TrimPrefix(text, whole))
}
