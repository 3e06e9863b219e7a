package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// wideRange is the ratio of the highest value to the lowest at which a linear axis would flatten the rest.
const wideRange = 50

// An axis places values between 0 and 1.
type axis struct {
	low, high   float64 // exponents, if it is logarithmic
	interval    float64 // between ticks
	logarithmic bool
}

// A tick is a labelled place on an axis.
type tick struct {
	Percent float64
	Text    string
}

// linearAxis spans zero and the values, with ticks at round numbers.
func linearAxis(values ...float64) axis {
	return closeAxis(min(slices.Min(values), 0), max(slices.Max(values), 0))
}

// closeAxis spans only the values.
func closeAxis(values ...float64) axis {
	low, high := slices.Min(values), slices.Max(values)
	if high-low < max(1e-300, 1e-9*high) {
		high = low + 1
	}
	return axis{low: low, high: high, interval: roundUp((high - low) / 5)}
}

// wideAxis is logarithmic if the values call for it. Those that are not positive then lie on its lower edge.
func wideAxis(values ...float64) axis {
	positive := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v < 1e-300 })
	if len(positive) == 0 || slices.Max(positive) < wideRange*slices.Min(positive) {
		return linearAxis(values...)
	}
	low, high := math.Log10(slices.Min(positive)), math.Log10(slices.Max(positive))
	a := axis{low: low, high: high, interval: math.Ceil((high - low) / 5), logarithmic: true}
	if high-low < 3 {
		a.interval = 0.5
	}
	return a
}

// roundUp returns the least of 1, 2 or 5 times a power of ten that reaches x.
func roundUp(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x*(1-1e-9) {
			return factor * power
		}
	}
	return 10 * power
}

// padded leaves room above the values, and below them unless the axis starts at zero.
func (a axis) padded() axis {
	room := 0.04 * (a.high - a.low)
	if a.high += room; a.low != 0 || a.logarithmic {
		a.low -= room
	}
	return a
}

func (a axis) place(value float64) float64 {
	if a.logarithmic {
		value = math.Log10(max(value, 0))
	}
	return max((value-a.low)/(a.high-a.low), 0)
}

func (a axis) ticks(format func(float64) string) (ticks []tick) {
	for i := math.Ceil(a.low / a.interval); i <= math.Floor(a.high/a.interval); i++ {
		value := i * a.interval
		if a.logarithmic {
			whole, half := math.Floor(value), value-math.Floor(value)
			value = math.Pow(10, whole) * (1 + 4*half) // 3 is the round number halfway through a decade
		}
		ticks = append(ticks, tick{math.Round(1e4*a.place(value)) / 100, format(value)})
	}
	return ticks
}

// number writes a value briefly, with three significant digits.
func number(value float64) string {
	if size := math.Abs(value); size >= 999.5 && size < 1e6 {
		return comma(int(math.Round(value)))
	} else if size > 0 && size < 0.01 {
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(value, 'e', 2, 64), "e-")
		return strings.TrimRight(strings.TrimRight(mantissa, "0"), ".") + "e-" + strings.TrimLeft(exponent, "0")
	}
	return strings.NewReplacer("e+0", "e", "e+", "e").Replace(strconv.FormatFloat(value, 'g', 3, 64))
}
