package compare

import (
	"cmp"
	"slices"

	"github.com/fovea-vlm/fovea/infer/fast"
)

// mostThresholds is about the points that a chart can tell apart.
const mostThresholds = 200

// RoundThresholds returns those that every sweep has.
func RoundThresholds() []float64 { return []float64{0, 0.1, 0.25, 0.5, 0.75, 0.9, 1} }

// Sweep is what FAST would score and cost at each threshold of its switch. It is replayed from two runs
// that were each held to one system.
type Sweep struct {
	One    string   `json:"system_1"` // the names of those runs
	Two    string   `json:"system_2"`
	Points []Point  `json:"points"` // by rising threshold
	Actual []string `json:"actual"` // the runs of the same pipeline in which the switch chose
}

// Point takes System 2's answer wherever the refusal's probability reaches a threshold.
type Point struct {
	Threshold float64 `json:"threshold"`
	SlowShare float64 `json:"slow_share"`
	Score     float64 `json:"score"`
	Seconds   float64 `json:"seconds"` // a question
}

// sweeps has one for each run of System 2 that has a run of System 1 to go with it.
func (c *Column) sweeps() (sweeps []Sweep) {
	for _, two := range c.Entries {
		if two.Record.Method != methodFAST || two.System() != fast.Two {
			continue
		}
		partners := c.alike(two, settingSystem, settingThreshold, settingWithout, settingSlow) // System 1 heeds none of these
		i := slices.IndexFunc(partners, func(e *Entry) bool { return e.System() == fast.One })
		if i < 0 {
			continue
		}
		s := Sweep{One: partners[i].Name, Two: two.Name, Points: c.replay(partners[i].run, two.run), Actual: []string{}}
		for _, e := range c.alike(two, settingSystem, settingThreshold) {
			if e.System() == fast.Auto {
				s.Actual = append(s.Actual, e.Name)
			}
		}
		sweeps = append(sweeps, s)
	}
	return sweeps
}

// replay starts from System 2's answers, and hands questions to System 1 as the threshold passes them.
func (c *Column) replay(one, two *Run) (points []Point) {
	probabilities, order := make([]float64, c.Questions), make([]int, c.Questions)
	for i := range order {
		order[i] = i
		probabilities[i] = *cmp.Or(one.predictions[i].SlowProbability, two.predictions[i].SlowProbability, new(0.0))
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(probabilities[a], probabilities[b]) })

	verdicts, predictions := slices.Clone(two.Result.Verdicts), slices.Clone(two.predictions)
	for _, threshold := range thresholdsAmong(probabilities) {
		for ; len(order) > 0 && probabilities[order[0]] < threshold; order = order[1:] {
			i := order[0]
			verdicts[i], predictions[i] = one.Result.Verdicts[i], one.predictions[i]
		}
		points = append(points, Point{threshold, float64(len(order)) / float64(c.Questions), c.benchmark.Headline(verdicts), costOf(predictions).Seconds})
	}
	return points
}

// thresholdsAmong returns the round ones and every probability, or evenly ranked ones if there are too many.
func thresholdsAmong(probabilities []float64) []float64 {
	distinct, thresholds := slices.Compact(slices.Sorted(slices.Values(probabilities))), RoundThresholds()
	for group := range slices.Chunk(distinct, (len(distinct)+mostThresholds-1)/mostThresholds) {
		thresholds = append(thresholds, group[0])
	}
	slices.Sort(thresholds)
	return slices.Compact(thresholds)
}
