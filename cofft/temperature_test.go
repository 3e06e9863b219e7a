package cofft

import (
	"math/rand/v2"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestADrawHalvesItsWeightUntilAllAreDrawn(t *testing.T) {
	random, th := rand.New(rand.NewPCG(1, 1)), thermostat{temperatures: []float64{0, 1, 2}}
	for range 20 {
		weights, seen := []float64{1, 1, 1}, map[int]bool{}
		for len(seen) < 3 {
			drawn := int(th.draw(random))
			weights[drawn], seen[drawn] = weights[drawn]/2, true
			same(t, "weights", th.weights, weights)
		}
	}
}

func TestDrawsFollowTheWeights(t *testing.T) {
	random, counts := rand.New(rand.NewPCG(1, 1)), make(Map, 3)
	for range 10000 {
		th := thermostat{temperatures: []float64{0, 1, 2}, weights: []float64{0.25, 1, 0.5}}
		counts[int(th.draw(random))]++
	}
	testkit.Near(t, "shares", counts.shares(), Map{1.0 / 7, 4.0 / 7, 2.0 / 7}, 0.02)
}
