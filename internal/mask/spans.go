package mask

import (
	"cmp"
	"fmt"
	"slices"
)

// A span is the pixels numbered from start up to, but not including, end.
type span struct{ start, end int }

// spans are a mask's pixels in the form that is easy to compute with.
type spans []span

func spansOf(runs []int, height, width int) (spans, error) {
	if err := checkSize(height, width); err != nil {
		return nil, err
	}
	inside := make(spans, 0, len(runs)/2)
	area, covered := height*width, 0
	for i, run := range runs {
		if run < 0 {
			return nil, fmt.Errorf("run %d has the negative length %d", i, run)
		}
		if run > area-covered {
			return nil, fmt.Errorf("the runs cover more than the %d pixels of a %dx%d mask", area, width, height)
		}
		if i%2 == 1 {
			inside.add(covered, covered+run)
		}
		covered += run
	}
	if covered < area {
		return nil, fmt.Errorf("the runs cover only %d of the %d pixels of a %dx%d mask", covered, area, width, height)
	}
	return inside, nil
}

// add takes a span that starts no earlier than the last one, and joins the two if they touch.
func (s *spans) add(start, end int) {
	if last := len(*s) - 1; last >= 0 && start <= (*s)[last].end {
		(*s)[last].end = max((*s)[last].end, end)
	} else if start < end {
		*s = append(*s, span{start, end})
	}
}

// merged sorts the spans in place, and returns a copy in which none touch.
func (s spans) merged() spans {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	apart := make(spans, 0, len(s))
	for _, next := range s {
		apart.add(next.start, next.end)
	}
	return apart
}

func (s spans) area() int {
	area := 0
	for _, next := range s {
		area += next.end - next.start
	}
	return area
}

// mask encodes spans that are in order and apart. Only the first run can then have no length, so
// equal sets of pixels give equal strings.
func (s spans) mask(height, width int) Mask {
	if checkSize(height, width) != nil {
		return Mask{Height: height, Width: width}
	}
	runs := make([]int, 0, 2*len(s)+1)
	covered := 0
	for _, next := range s {
		runs, covered = append(runs, next.start-covered, next.end-next.start), next.end
	}
	if covered < height*width {
		runs = append(runs, height*width-covered)
	}
	return Mask{Height: height, Width: width, Counts: spellCounts(runs)}
}
