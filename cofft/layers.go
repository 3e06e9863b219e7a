package cofft

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Layers names some of a decoder's layers: [LastLayers], [MiddleLayers], or numbers and ranges
// that count from 0, such as "14-17,20".
type Layers string

// Four layers of any decoder.
const (
	LastLayers   Layers = "last"
	MiddleLayers Layers = "middle"
)

const namedLayers, mostLayers = 4, 4096

// Of returns the layers' numbers, in order, for a decoder of this depth.
func (l Layers) Of(depth int) ([]int, error) {
	count, spelling := min(namedLayers, depth), string(l)
	switch l {
	case LastLayers:
		spelling = fmt.Sprintf("%d-%d", depth-count, depth-1)
	case MiddleLayers:
		first := (depth - count) / 2
		spelling = fmt.Sprintf("%d-%d", first, first+count-1)
	}
	var layers []int
	for item := range strings.SplitSeq(spelling, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(strings.TrimSpace(from))
		last, badLast := strconv.Atoi(strings.TrimSpace(to))
		if badFirst != nil || badLast != nil || last < first {
			return nil, fmt.Errorf("cannot read the layers %q: use last, middle, or numbers and ranges such as 14-17,20", l)
		}
		if last >= depth {
			return nil, fmt.Errorf("there is no layer %d: the decoder's count from 0 to %d", last, depth-1)
		}
		for layer := first; layer <= last; layer++ {
			layers = append(layers, layer)
		}
	}
	slices.Sort(layers)
	return slices.Compact(layers), nil
}
