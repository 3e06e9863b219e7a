package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/fovea-vlm/fovea/eval/compare"
)

// sweepTable gives the round thresholds of a sweep.
func sweepTable(column *compare.Column, sweep compare.Sweep) *table {
	t := &table{
		Title: "Thresholds", Head: append(texts("Threshold", "System 2", "Time"), cell{Text: column.Metric}),
		Note: fmt.Sprintf("Replayed from “%s” and “%s”.", sweep.One, sweep.Two),
	}
	for _, p := range sweep.Points {
		if slices.Contains(compare.RoundThresholds(), p.Threshold) {
			t.Rows = append(t.Rows, texts(number(p.Threshold), fmt.Sprintf("%.1f%%", 100*p.SlowShare), duration(p.Seconds), fmt.Sprintf("%.2f", p.Score)))
		}
	}
	return t
}

// sweepAdvice says how to get the sweeps that are lacking, if any is.
func sweepAdvice(c *compare.Comparison) string {
	var lacking []string
	for _, column := range c.Columns {
		if column.Sweeps == nil && slices.ContainsFunc(column.Entries, func(e *compare.Entry) bool { return e.Systems != nil }) {
			lacking = append(lacking, column.Title)
		}
	}
	if lacking == nil {
		return ""
	}
	return fmt.Sprintf("To see the score against time at every threshold on %s, add two runs of FAST that differ only in --system 1 and --system 2.",
		english.WordSeries(lacking, "and"))
}

// sweepChart draws a sweep as a line, and the runs that belong to it as rings.
func sweepChart(column *compare.Column, sweep compare.Sweep) *chart {
	var runs []*compare.Entry
	var seconds, scores []float64
	for _, name := range append([]string{sweep.One, sweep.Two}, sweep.Actual...) {
		e := column.Entry(name)
		runs, seconds, scores = append(runs, e), append(seconds, e.Cost.Seconds), append(scores, e.Score.Value)
	}
	for _, p := range sweep.Points {
		seconds, scores = append(seconds, p.Seconds), append(scores, p.Score)
	}
	x, y := linearAxis(seconds...).padded(), closeAxis(scores...).padded()
	at := func(seconds, score float64) string {
		left, top := spot(x.place(seconds), y.place(score))
		return fmt.Sprint(left, top)
	}
	var line, dots strings.Builder
	for _, p := range sweep.Points {
		line.WriteString(at(p.Seconds, p.Score) + "L")
		if slices.Contains(compare.RoundThresholds(), p.Threshold) {
			dots.WriteString("M" + at(p.Seconds, p.Score) + "h0")
		}
	}
	c := &chart{
		Title: column.Metric + " against time", Note: "as the switch’s threshold moves, with a dot for each in the table", Across: "time",
		X: x.ticks(duration), Y: y.ticks(func(score float64) string { return fmt.Sprintf("%.6g", score) }),
		Series: []*series{{Name: "replayed", Style: tones[0], Line: "M" + line.String() + at(seconds[0], scores[0]), Dots: dots.String()}},
	}
	for i, e := range runs {
		c.Series = append(c.Series, &series{
			Name: e.Name, Reading: fmt.Sprintf("%.2f", scores[i]), Style: tones[1+i%(len(tones)-1)] + " ring", Dots: "M" + at(seconds[i], scores[i]) + "h0",
		})
	}
	return c
}
