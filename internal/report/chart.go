package report

import (
	"fmt"
	"math"
	"strings"
)

const (
	chartSide = 2000 // of a chart's drawing, which is stretched to fit
	maxDots   = 40   // more points than this make a plain line
)

// tones tell a chart's series apart.
var tones = []string{"teal", "amber", "blue", "red", "violet", "grey"}

// A chart draws series against the steps, or against time.
type chart struct {
	Title, Note string
	Across      string // which of those
	Series      []*series
	X, Y        []tick
}

// A series is a line of a chart, or its marks, with an entry in the legend unless it has no name.
type series struct {
	Name, Reading string
	Style         string  // classes: a tone, and "raw", "dotted", "limit", "ring" or "notches"
	Line, Dots    string  // SVG paths
	Share         float64 // the latest value, as a gauge shows it

	points []point
}

// plain shows a curve as it is, with its latest value.
func plain(name, style string, c *Curve) *series {
	return &series{Name: name, Style: style, Reading: number(c.last.value), Share: min(max(c.last.value, 0), 1), points: c.extremes()}
}

// noisy shows a curve faintly, under a smoothed one.
func noisy(name, tone string, c *Curve) []*series {
	smooth := &series{Name: name, Style: tone, points: c.smoothed()}
	if len(smooth.points) > 0 {
		smooth.Reading = number(smooth.points[len(smooth.points)-1].value)
	}
	return []*series{plain("", tone+" raw", c), smooth}
}

// newChart draws the series that have points, from step 0 to lastStep. It returns nil if none has.
func newChart(title string, lastStep int, axisOf func(...float64) axis, all ...*series) *chart {
	c := &chart{Title: title, Across: "step"}
	var values []float64
	for _, s := range all {
		if len(s.points) > 0 {
			c.Series = append(c.Series, s)
		}
		for _, p := range s.points {
			if !s.is("notches") {
				values = append(values, p.value)
			}
		}
	}
	if len(c.Series) == 0 {
		return nil
	}
	if values == nil {
		values = []float64{0}
	}
	x, y := linearAxis(float64(lastStep)), axisOf(values...).padded()
	x.interval = max(x.interval, 1)
	c.X, c.Y = x.ticks(briefCount), y.ticks(number)
	if y.logarithmic {
		c.Note = "log scale"
	}
	for _, s := range c.Series {
		s.draw(x, y)
	}
	return c
}

func (s *series) is(class string) bool { return strings.HasSuffix(s.Style, class) }

func (s *series) draw(x, y axis) {
	var line, dots strings.Builder
	for i, p := range s.points {
		left, top := spot(x.place(float64(p.step)), y.place(p.value))
		switch {
		case s.is("notches"):
			fmt.Fprintf(&line, "M%v %dv-90", left, chartSide)
		case s.is("limit"):
			fmt.Fprintf(&line, "M0 %vH%d", top, chartSide)
		default:
			fmt.Fprintf(&line, "%c%v %v", "ML"[min(i, 1)], left, top)
			if len(s.points) == 1 || s.is("dotted") && len(s.points) <= maxDots {
				fmt.Fprintf(&dots, "M%v %vh0", left, top)
			}
		}
	}
	s.Line, s.Dots = line.String(), dots.String()
}

// spot returns where in the drawing a place on each axis lies.
func spot(across, up float64) (left, top float64) {
	return math.Round(chartSide * across), math.Round(chartSide * (1 - up))
}

// briefCount writes a round number of steps.
func briefCount(count float64) string {
	switch {
	case count >= 1e6:
		return number(count/1e6) + "M"
	case count >= 1e3:
		return number(count/1e3) + "k"
	}
	return number(count)
}
