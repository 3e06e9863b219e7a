package infer

import (
	"math"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

var quarterAndThreeQuarters = []float32{float32(math.Log(0.25)), float32(math.Inf(-1)), float32(math.Log(0.75))}

func TestSamplingFollowsTheTemperature(t *testing.T) {
	const draws = 20000
	for temperature, want := range map[float64]float64{0: 1, 1e-30: 1, 0.5: 0.9, 1: 0.75} {
		sampler, counts := NewSampler(temperature, 0, 1), make([]float64, 3)
		for range draws {
			token, err := sampler.Choose(quarterAndThreeQuarters)
			if err != nil {
				t.Fatal(err)
			}
			counts[token]++
		}
		if counts[1] != 0 || math.Abs(counts[2]/draws-want) > 0.01 {
			t.Errorf("at temperature %v the counts are %v, want a share of %v for the last", temperature, counts, want)
		}
	}
}

func TestUnlikelyTokensAreDrawnAsOftenAsTheyShouldBe(t *testing.T) {
	const draws, vocabulary, logProb = 4000, 150_000, -14.5
	logProbs := slices.Repeat([]float32{logProb}, vocabulary)
	logProbs[0] = 0
	sampler, unlikely := NewSampler(1, 0, 1), 0.0
	for range draws {
		unlikely += float64(min(testkit.Must(sampler.Choose(logProbs)), 1)) / draws
	}
	tail := (vocabulary - 1) * math.Exp(logProb)
	testkit.Near(t, "their share", []float64{unlikely}, []float64{tail / (1 + tail)}, 0.012)
}

func TestTopPKeepsTheFewestTokensThatReachIt(t *testing.T) {
	const draws = 20000
	var logProbs []float32
	for _, probability := range []float64{0.15, 0.5, 0.05, 0.3} {
		logProbs = append(logProbs, float32(math.Log(probability)))
	}
	for topP, want := range map[float64][]float64{1e-9: {0, 1, 0, 0}, 0.6: {0, 5.0 / 8, 0, 3.0 / 8}, 0.9: {15.0 / 95, 50.0 / 95, 0, 30.0 / 95}} {
		sampler, shares := NewSampler(1, topP, 1), make([]float64, 4)
		for range draws {
			shares[testkit.Must(sampler.Choose(logProbs))] += 1.0 / draws
		}
		testkit.Near(t, "shares", shares, want, 0.01)
	}
	if got := Likeliest(logProbs, 3); !slices.Equal(got, []int{1, 3, 0}) {
		t.Errorf("the likeliest are %v", got)
	}
}

func TestOutputThatIsNotFiniteIsAnError(t *testing.T) {
	nan := float32(math.NaN())
	if token, err := NewSampler(0, 0, 0).Choose([]float32{nan, nan}); err == nil {
		t.Errorf("chose %d", token)
	}
}
