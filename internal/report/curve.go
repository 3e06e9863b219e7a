package report

import (
	"math"
	"slices"
)

// maxBuckets is about the pixels across the widest chart.
const maxBuckets = 600

// A Curve is a quantity by step, in bounded memory. Neighbouring steps come to share a bucket, which
// keeps its extremes, so no spike is lost. The zero value is empty.
type Curve struct {
	buckets []bucket
	shift   int // steps share a bucket if they differ only in so many of the lowest bits
	last    point
}

type point struct {
	step  int
	value float64
}

type bucket struct {
	low, high   point
	mean, count float64
}

// Add appends a value, unless it is not finite. Steps must not go back.
func (c *Curve) Add(step int, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	c.last = point{step, bounded(value)}
	c.push(bucket{c.last, c.last, c.last.value, 1})
	for len(c.buckets) > maxBuckets {
		narrow := c.buckets
		c.buckets, c.shift = c.buckets[:0], c.shift+1
		for _, b := range narrow {
			c.push(b)
		}
	}
}

// bounded keeps a value far enough from the ends of float64 for sums and axes.
func bounded(value float64) float64 { return min(max(value, -1e300), 1e300) }

func (c *Curve) push(b bucket) {
	if len(c.buckets) == 0 || c.buckets[len(c.buckets)-1].low.step>>c.shift != b.low.step>>c.shift {
		c.buckets = append(c.buckets, b)
		return
	}
	c.buckets[len(c.buckets)-1].merge(b)
}

func (b *bucket) merge(other bucket) {
	if other.low.value < b.low.value {
		b.low = other.low
	}
	if other.high.value > b.high.value {
		b.high = other.high
	}
	b.count += other.count
	b.mean += (other.mean - b.mean) * (other.count / b.count)
}

// count returns the number of values that were added.
func (c *Curve) count() (values int) {
	for _, b := range c.buckets {
		values += int(b.count)
	}
	return values
}

// extremes returns each bucket's lowest and highest point, in the order of their steps.
func (c *Curve) extremes() (points []point) {
	for _, b := range c.buckets {
		switch {
		case b.low == b.high:
			points = append(points, b.low)
		case b.low.step < b.high.step:
			points = append(points, b.low, b.high)
		default:
			points = append(points, b.high, b.low)
		}
	}
	return points
}

// smoothed returns a mean around each bucket, of a window that is narrower near the start, where curves
// are steep. It leaves out the window's highest and lowest bucket, so that a lone spike does not raise a hill.
func (c *Curve) smoothed() (points []point) {
	for i, b := range c.buckets {
		reach := min(i, 2+len(c.buckets)/40)
		var window []float64
		for _, near := range c.buckets[i-reach : min(i+reach+1, len(c.buckets))] {
			window = append(window, near.mean)
		}
		if slices.Sort(window); len(window) > 3 {
			window = window[1 : len(window)-1]
		}
		mean := 0.0
		for _, value := range window {
			mean += value / float64(len(window))
		}
		points = append(points, point{(b.low.step + b.high.step) / 2, mean})
	}
	return points
}
