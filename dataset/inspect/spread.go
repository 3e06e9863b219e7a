package inspect

import (
	"maps"
	"slices"
)

// Spread describes some whole numbers. A quantile is the least value that has its share of them at or below it.
type Spread struct {
	Count  int     `json:"count"`
	Mean   float64 `json:"mean"`
	Min    int     `json:"min"`
	P10    int     `json:"p10"`
	Median int     `json:"median"`
	P90    int     `json:"p90"`
	Max    int     `json:"max"`

	seen map[int]int // how often each value came, which is exact and does not grow with the rows
}

func (s *Spread) add(value int) {
	if s.seen == nil {
		s.seen = map[int]int{}
	}
	s.seen[value]++
	s.Count++
}

// settle works out the figures, once every value is added.
func (s *Spread) settle() {
	quantiles := map[int]*int{0: &s.Min, 10: &s.P10, 50: &s.Median, 90: &s.P90, 100: &s.Max}
	passed, sum := 0, 0
	for _, value := range slices.Sorted(maps.Keys(s.seen)) {
		passed, sum = passed+s.seen[value], sum+value*s.seen[value]
		for percent, quantile := range quantiles {
			if 100*passed >= percent*s.Count {
				*quantile = value
				delete(quantiles, percent)
			}
		}
	}
	s.Mean, s.seen = ratio(sum, s.Count), nil
}

// ratio is 0 if there is nothing to divide by.
func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }
