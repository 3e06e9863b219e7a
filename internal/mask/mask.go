// Package mask holds segmentation masks in COCO's run-length encoding.
//
// Pixels are numbered down each column, from the left column on. Runs alternate between pixels
// outside the mask and inside it, starting outside.
package mask

import (
	"fmt"
	"image"
	"iter"
)

// Larger masks are refused, as larger images are.
const (
	maxPixels = 128_000_000
	maxSide   = 65_535
)

// Mask is a set of an image's pixels, as compressed COCO RLE. One that fails [Mask.Check], as the
// zero Mask does, has no pixels.
type Mask struct {
	Height, Width int
	Counts        string
}

// FromRuns returns the mask that an uncompressed RLE describes. Runs of no length are merged away.
func FromRuns(runs []int, height, width int) (Mask, error) {
	spans, err := spansOf(runs, height, width)
	if err != nil {
		return Mask{}, err
	}
	return spans.mask(height, width), nil
}

// Check returns an error unless Counts spells runs that cover exactly Height by Width pixels.
func (m Mask) Check() error {
	_, err := m.decode()
	return err
}

// Area returns the number of pixels in the mask.
func (m Mask) Area() int { return m.spans().area() }

// Bounds returns the smallest rectangle that holds the mask's pixels.
func (m Mask) Bounds() image.Rectangle {
	var bounds image.Rectangle
	for strip := range m.strips(m.canvas()) {
		bounds = bounds.Union(strip)
	}
	return bounds
}

// Clip returns a mask of the same size, with only the pixels that lie in r.
func (m Mask) Clip(r image.Rectangle) Mask {
	return m.spansIn(r, m.Height).mask(m.Height, m.Width)
}

// Union returns the pixels that are in any of the masks. Masks of different sizes are aligned at
// their top left corners, on a canvas that holds them all.
func Union(first Mask, rest ...Mask) Mask {
	masks := append([]Mask{first}, rest...)
	var canvas image.Rectangle
	for _, m := range masks {
		canvas = canvas.Union(m.canvas())
	}
	var all spans
	for _, m := range masks {
		all = append(all, m.spansIn(canvas, canvas.Dy())...)
	}
	return all.merged().mask(canvas.Dy(), canvas.Dx())
}

// Minus returns the mask without the pixels of another of its size.
func (m Mask) Minus(other Mask) Mask { return Union(m.inverse(), other).inverse() }

func (m Mask) inverse() Mask {
	var outside spans
	covered := 0
	for _, s := range m.spans() {
		outside.add(covered, s.start)
		covered = s.end
	}
	outside.add(covered, m.Height*m.Width)
	return outside.mask(m.Height, m.Width)
}

// Overlap counts the pixels that are in both masks and in either, aligned as by [Union].
func Overlap(a, b Mask) (shared, either int) {
	canvas := a.canvas().Union(b.canvas())
	both := append(a.spansIn(canvas, canvas.Dy()), b.spansIn(canvas, canvas.Dy())...)
	either = both.merged().area()
	return both.area() - either, either
}

func checkSize(height, width int) error {
	if height < 1 || width < 1 {
		return fmt.Errorf("a mask's width and height must be positive, not %dx%d", width, height)
	}
	if max(height, width) > maxSide || width > maxPixels/height {
		return fmt.Errorf("a %dx%d mask is too large: the limits are %d megapixels and %d pixels a side",
			width, height, maxPixels/1_000_000, maxSide)
	}
	return nil
}

// canvas returns the rectangle of the whole image, which is empty if its size is not allowed.
func (m Mask) canvas() image.Rectangle {
	if checkSize(m.Height, m.Width) != nil {
		return image.Rectangle{}
	}
	return image.Rect(0, 0, m.Width, m.Height)
}

func (m Mask) decode() (spans, error) {
	runs, err := parseCounts(m.Counts)
	if err != nil {
		return nil, err
	}
	return spansOf(runs, m.Height, m.Width)
}

func (m Mask) spans() spans {
	spans, _ := m.decode() // a bad mask has no pixels
	return spans
}

// strips yields the mask's pixels within r, in order, as rectangles one pixel wide.
func (m Mask) strips(r image.Rectangle) iter.Seq[image.Rectangle] {
	return func(yield func(image.Rectangle) bool) {
		for _, s := range m.spans() {
			for x := max(s.start/m.Height, r.Min.X); x < min((s.end-1)/m.Height+1, r.Max.X); x++ {
				top := x * m.Height
				strip := image.Rect(x, max(s.start-top, 0), x+1, min(s.end-top, m.Height)).Intersect(r)
				if !strip.Empty() && !yield(strip) {
					return
				}
			}
		}
	}
}

// spansIn returns the mask's pixels within r, numbered for a canvas of the given height.
func (m Mask) spansIn(r image.Rectangle, height int) spans {
	var within spans
	for strip := range m.strips(r) {
		top := strip.Min.X * height
		within.add(top+strip.Min.Y, top+strip.Max.Y)
	}
	return within
}
