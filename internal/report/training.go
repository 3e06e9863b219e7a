package report

import (
	"cmp"
	"fmt"
	"image"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// The ways in which a run ends well. Any other status but the empty one is an error's text.
const (
	Finished = "finished"
	Stopped  = "stopped"
)

const reloadSeconds = 30

// Training is a training run, as far as it has come.
type Training struct {
	Title       string
	Status      string // empty while it runs
	Facts       [][2]string
	Step, Steps int
	Samples     int
	Seconds     float64 // of the steps so far
	SecondsLeft float64
	PlannedGB   float64 // 0 if there is no plan
	Updated     time.Time

	Loss, MaskLoss, ValidationLoss Curve
	Skipped                        Curve // only its steps count
	Rate, GradientNorm             Curve
	SampleSpeed, TokenSpeed        Curve // per second
	MemoryGB                       Curve

	Scores      map[string]*Curve // by a path such as "switch/f1", whose folder is its chart
	Validated   int               // the step of the latest validation
	Predictions []Prediction
}

// A Prediction is a reply to a validation row.
type Prediction struct {
	ID     string `json:"id"`
	Prompt string `json:"prompt"`
	Wanted string `json:"wanted"`
	Reply  string `json:"reply"`

	Figure *figure `json:"-"`
}

// Illustrate keeps a small copy of the row's picture, which may be nil.
func (p *Prediction) Illustrate(img image.Image) {
	if checkImage(img) == nil {
		p.Figure = newFigure(img, geom.Of(boundsOf(img)), nil, smallSide)
		p.Figure.Description = "The row's picture"
	}
}

// Exact reports whether the reply is the wanted one, but for space around it.
func (p Prediction) Exact() bool { return strings.TrimSpace(p.Reply) == strings.TrimSpace(p.Wanted) }

// trainingStory is what the template shows of a run.
type trainingStory struct {
	*Training
	State       string // "running", "finished", "stopped" or "failed"
	Share       float64
	LossChart   *chart
	StepCharts  []*chart
	ScoreCharts []*chart
}

// Write writes the page. That of a run which has not ended reloads itself.
func (t *Training) Write(w io.Writer) error {
	story := trainingStory{Training: t, State: cmp.Or(t.Status, "running"), Share: min(float64(t.Step)/float64(max(t.Steps, 1)), 1)}
	story.LossChart, story.StepCharts, story.ScoreCharts = t.lossChart(), t.stepCharts(), t.scoreCharts()
	p := page{Method: "train", Question: t.Title, Story: &story}
	progress := fmt.Sprintf("%s of %s", comma(t.Step), comma(t.Steps))
	switch t.Status {
	case "":
		p.Answer, p.Reload = "Step "+progress, reloadSeconds
	case Finished:
		p.Answer = "Finished at step " + comma(t.Step)
	case Stopped:
		p.Answer = "Stopped after step " + progress
	default:
		p.Answer, story.State = "Failed after step "+progress, "failed"
	}
	return p.write(w, layoutOf("training", "panel"))
}

func (t *Training) lossChart() *chart {
	validation, skipped := plain("validation", "amber dotted", &t.ValidationLoss), plain("skipped", "red notches", &t.Skipped)
	skipped.Reading = comma(t.Skipped.count())
	best := &series{Name: "lowest", Style: "amber ring"}
	if len(validation.points) > 1 {
		p := slices.MinFunc(validation.points, func(a, b point) int { return cmp.Compare(a.value, b.value) })
		best.points, best.Reading = []point{p}, fmt.Sprintf("%s at step %s", number(p.value), comma(p.step))
	}
	masks := noisy("of which masks", "blue", &t.MaskLoss)[1]
	return newChart("Loss", t.Step, wideAxis, append(noisy("training", "teal", &t.Loss), masks, validation, best, skipped)...)
}

func (t *Training) stepCharts() []*chart {
	memory := []*series{plain("peak", "teal", &t.MemoryGB)}
	if t.PlannedGB > 0 && t.MemoryGB.count() > 0 {
		memory = append(memory, &series{Name: "planned", Style: "amber limit", Reading: number(t.PlannedGB), points: []point{{value: bounded(t.PlannedGB)}}})
	}
	speed := newChart("Samples a second", t.Step, linearAxis, noisy("lately", "teal", &t.SampleSpeed)...)
	if speed != nil {
		speed.Note = noisy("", "", &t.TokenSpeed)[1].Reading + " tokens/s"
	}
	return slices.DeleteFunc([]*chart{
		newChart("Learning rate", t.Step, linearAxis, plain("last", "teal", &t.Rate)),
		newChart("Gradient norm", t.Step, wideAxis, noisy("lately", "teal", &t.GradientNorm)...),
		speed,
		newChart("Memory in GB", t.Step, linearAxis, memory...),
	}, func(c *chart) bool { return c == nil })
}

func (t *Training) scoreCharts() (charts []*chart) {
	groups := map[string][]*series{}
	for _, name := range slices.Sorted(maps.Keys(t.Scores)) {
		group, score := path.Split(name)
		group = cmp.Or(strings.TrimSuffix(group, "/"), score)
		groups[group] = append(groups[group], plain(spelled(score), tones[len(groups[group])%len(tones)]+" dotted", t.Scores[name]))
	}
	upToOne := func(values ...float64) axis { return linearAxis(append(values, 1)...) }
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		charts = append(charts, newChart(spelled(group), t.Step, upToOne, groups[group]...))
	}
	return charts
}

// spelled turns the key of a score into its name in the docs.
func spelled(key string) string {
	names := map[string]string{"exact": "exact replies", "f1": "F1", "giou": "gIoU", "ciou": "cIoU", "box_iou": "box IoU", "region_iou": "region IoU"}
	return cmp.Or(names[key], key)
}

// HasHistory reports whether some series has more than one point.
func (c *chart) HasHistory() bool {
	return slices.ContainsFunc(c.Series, func(s *series) bool { return len(s.points) > 1 })
}

// lapse writes a long time in its two largest units.
func lapse(seconds float64) string {
	if seconds > 1e9 {
		return "years"
	}
	const minute, hour, day = 60, 3600, 86400
	switch s := int(seconds + 0.5); {
	case s < minute:
		return fmt.Sprintf("%d s", s)
	case s < hour:
		return fmt.Sprintf("%d min %d s", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%d h %d min", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%d d %d h", s/day, s%day/hour)
	}
}
