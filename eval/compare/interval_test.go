package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

var gqa = testkit.Must(eval.Find("gqa"))

// verdictsOf reads scores of 0 or 1, with a space between clusters.
func verdictsOf(marks string) (verdicts []eval.Verdict) {
	for cluster, scores := range strings.Fields(marks) {
		for _, score := range scores {
			verdicts = append(verdicts, eval.Verdict{ID: fmt.Sprint(len(verdicts)), Score: float64(score - '0'), Cluster: fmt.Sprint(cluster)})
		}
	}
	return verdicts
}

func accuracy(verdicts []eval.Verdict, seed uint64) Estimate {
	return estimate(verdicts, clustersOf(verdicts), gqa.Headline, seed)
}

func TestIntervalsMatchNumPy(t *testing.T) {
	var cases []struct {
		Copies    int
		Runs      [2]string
		Intervals [3][]float64
	}
	testkit.Check(jsonfile.Read("testdata/bootstrap.json", &cases))
	for _, c := range cases {
		first, second := verdictsOf(strings.Repeat(c.Runs[0]+" ", c.Copies)), verdictsOf(strings.Repeat(c.Runs[1]+" ", c.Copies))
		a, b := accuracy(first, 0), accuracy(second, 0)
		for i, got := range []Estimate{a, b, *b.minus(a)} {
			// An end of the interval moves by 1.5% of its width from one seed to the next.
			want := c.Intervals[i]
			testkit.Near(t, fmt.Sprint("interval ", i, " of ", len(first), " questions"), []float64{got.Low, got.High}, want, 0.05*(want[1]-want[0]))
		}
	}
}

// Each image's questions are all easy or all hard, so intervals that took them as independent would cover about 78%.
func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials = 300
	random := rand.New(rand.NewPCG(1, 1))
	var scores, differences float64
	for trial := range uint64(trials) {
		var marks [2]string
		for range 60 {
			ease := 0.2 + 0.7*float64(random.IntN(2))
			for range 4 {
				draw := random.Float64()
				for run, gain := range []float64{0, 0.1} {
					marks[run] += map[bool]string{true: "1", false: "0"}[draw < ease+gain]
				}
			}
			marks[0], marks[1] = marks[0]+" ", marks[1]+" "
		}
		a, b := accuracy(verdictsOf(marks[0]), trial), accuracy(verdictsOf(marks[1]), trial)
		if a.Low <= 55 && 55 <= a.High {
			scores++
		}
		if d := b.minus(a); d.Low <= 10 && 10 <= d.High {
			differences++
		}
	}
	testkit.Near(t, "coverage", []float64{scores / trials, differences / trials}, []float64{0.95, 0.95}, 3*math.Sqrt(0.95*0.05/trials))
}

func TestTwoChangedAnswersOfManyAreNoClearGain(t *testing.T) {
	first := verdictsOf(strings.Repeat("0 1 ", 100_000))
	second := slices.Clone(first)
	second[0].Score, second[2].Score = 1, 1
	if d := accuracy(second, 0).minus(accuracy(first, 0)); d.Low >= 0 || d.High <= d.Value {
		t.Errorf("got %v, from %v to %v", d.Value, d.Low, d.High)
	}
}

func TestTheSeedDecidesTheInterval(t *testing.T) {
	verdicts := verdictsOf(strings.Repeat("0110 1 111 00 ", 20))
	if a, again, other := accuracy(verdicts, 1), accuracy(verdicts, 1), accuracy(verdicts, 2); a.Low != again.Low || a.Low == other.Low {
		t.Errorf("got %v and %v with one seed, and %v with another", a.Low, again.Low, other.Low)
	}
}
