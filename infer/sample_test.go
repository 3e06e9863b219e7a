package infer

import (
	"math"
	"testing"
)

var quarterAndThreeQuarters = []float32{float32(math.Log(0.25)), float32(math.Inf(-1)), float32(math.Log(0.75))}

func TestSamplingFollowsTheTemperature(t *testing.T) {
	const draws = 20000
	for temperature, want := range map[float64]float64{0: 1, 1e-30: 1, 0.5: 0.9, 1: 0.75} {
		sampler, counts := NewSampler(temperature, 1), make([]float64, 3)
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

func TestOutputThatIsNotFiniteIsAnError(t *testing.T) {
	nan := float32(math.NaN())
	if token, err := NewSampler(0, 0).Choose([]float32{nan, nan}); err == nil {
		t.Errorf("chose %d", token)
	}
}
