package report

import (
	"fmt"
	"slices"
)

// A timeline is a bar that shows where the time went.
type timeline struct {
	Seconds float64 // in all
	Spans   []span
}

// A span is the time that one stage took, over all its calls.
type span struct {
	Stage   string
	Seconds float64
}

func (t *timeline) add(stage string, seconds float64) {
	i := slices.IndexFunc(t.Spans, func(s span) bool { return s.Stage == stage })
	if i < 0 {
		i, t.Spans = len(t.Spans), append(t.Spans, span{Stage: stage})
	}
	t.Spans[i].Seconds += seconds
}

// Weight is the span's share of the bar, against the other spans' weights.
func (s span) Weight() int { return 1 + int(1e4*s.Seconds) }

func duration(seconds float64) string {
	switch {
	case seconds < 0.9995:
		return fmt.Sprintf("%.0f ms", 1000*seconds)
	case seconds < 10:
		return fmt.Sprintf("%.2f s", seconds)
	}
	return fmt.Sprintf("%.1f s", seconds)
}
