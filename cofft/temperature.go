package cofft

import (
	"math/rand/v2"
	"slices"
)

// thermostat is section B.2. Each draw of a temperature halves its weight, until all have been drawn.
type thermostat struct {
	temperatures, weights []float64
}

func (t *thermostat) draw(random *rand.Rand) float64 {
	if !slices.Contains(t.weights, 1) {
		t.weights = slices.Repeat([]float64{1}, len(t.temperatures))
	}
	drawn := 0
	for left := random.Float64() * sum(t.weights); drawn < len(t.weights)-1 && left >= t.weights[drawn]; drawn++ {
		left -= t.weights[drawn]
	}
	t.weights[drawn] /= 2
	return t.temperatures[drawn]
}
