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

// Layers of any decoder.
const (
	LastLayers   Layers = "last"   // four
	MiddleLayers Layers = "middle" // all but the first quarter and the last
)

const lastLayers, mostLayers = 4, 4096

// Of returns the layers' numbers, in order, for a decoder of this depth.
func (l Layers) Of(depth int) ([]int, error) {
	spelling := string(l)
	switch l {
	case LastLayers:
		spelling = fmt.Sprintf("%d-%d", max(depth-lastLayers, 0), depth-1)
	case MiddleLayers:
		spelling = fmt.Sprintf("%d-%d", depth/4, depth-1-depth/4)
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
