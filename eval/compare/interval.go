package compare

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/eval"
)

const (
	resamples = 2000
	// mostDrawn is about the most questions in a resample, unless it would then have under fewestDrawn clusters.
	mostDrawn   = 3000
	fewestDrawn = 200
	tail        = 0.025 // on each side of an interval
)

// Estimate is a figure with its 95% interval.
//
// The interval is that of the percentiles of a bootstrap over clusters of questions. Of a large set each
// resample draws only m of the n clusters. Their spread, times √(m/n), is then the standard error, and the
// interval is the normal one.
type Estimate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`

	resampled []float64 // the figure in each resample
	drawn     float64   // m/n
}

// estimate resamples the verdicts. The draws depend only on the seed and the clusters, so that they pair runs.
func estimate(verdicts []eval.Verdict, clusters [][]int, headline func([]eval.Verdict) float64, seed uint64) Estimate {
	n := len(clusters)
	m := min(n, max(n*mostDrawn/len(verdicts), fewestDrawn))
	e := Estimate{Value: headline(verdicts), drawn: float64(m) / float64(n)}
	random := rand.New(rand.NewPCG(seed, 0))
	var sample []eval.Verdict
	for range resamples {
		sample = sample[:0]
		for range m {
			for _, i := range clusters[random.IntN(n)] {
				sample = append(sample, verdicts[i])
			}
		}
		e.resampled = append(e.resampled, headline(sample))
	}
	return e.bounded()
}

// clustersOf returns the places of each cluster's verdicts.
func clustersOf(verdicts []eval.Verdict) (clusters [][]int) {
	numbers := map[string]int{}
	for i, v := range verdicts {
		number, seen := numbers[v.Cluster]
		if !seen {
			number, clusters = len(clusters), append(clusters, nil)
			numbers[v.Cluster] = number
		}
		clusters[number] = append(clusters[number], i)
	}
	return clusters
}

// minus returns the paired difference from an estimate on the same questions.
func (e Estimate) minus(other Estimate) *Estimate {
	difference := Estimate{Value: e.Value - other.Value, drawn: e.drawn}
	for i, value := range e.resampled {
		difference.resampled = append(difference.resampled, value-other.resampled[i])
	}
	return new(difference.bounded())
}

func (e Estimate) bounded() Estimate {
	if e.drawn == 1 {
		sorted, beyond := slices.Sorted(slices.Values(e.resampled)), int(tail*resamples)
		e.Low, e.High = sorted[beyond-1], sorted[resamples-beyond]
		return e
	}
	var mean, variance float64
	for _, value := range e.resampled {
		mean += value / resamples
	}
	for _, value := range e.resampled {
		variance += (value - mean) * (value - mean) / (resamples - 1)
	}
	reach := math.Erfinv(1-2*tail) * math.Sqrt(2*variance*e.drawn)
	e.Low, e.High = e.Value-reach, e.Value+reach
	return e
}
