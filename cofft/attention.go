package cofft

import (
	"cmp"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
)

// A Map has a weight for each cell of a [Grid], row by row. A model's is the attention from
// a text's tokens to the image's, averaged over those tokens, the heads and the chosen layers.
type Map []float64

// Grid is the cells that a model's image tokens stand for.
type Grid struct {
	Rows int `json:"rows"`
	Cols int `json:"cols"`
	// Box is what they cover, in source pixels. Where the model pads, it can differ from the image by half a cell.
	Box chat.Box `json:"box"`
}

// Cell returns the source pixels of one of a map's weights.
func (g Grid) Cell(i int) chat.Box {
	x, y, cols, rows := float64(i%g.Cols), float64(i/g.Cols), float64(g.Cols), float64(g.Rows)
	return chat.Box{X0: x / cols, Y0: y / rows, X1: (x + 1) / cols, Y1: (y + 1) / rows}.OutOf(g.Box)
}

// Relative is Algorithm 2: a text's attention, over the attention that any description pays.
func (o Options) Relative(text, description Map) Map {
	return o.normalize(o.ratio(text, description))
}

func (o Options) ratio(text, description Map) Map {
	return combine(text.shares(), description.shares(), func(a, d float64) float64 { return a / (d + o.Epsilon) })
}

func (o Options) normalize(ratio Map) Map {
	if o.Normalization == Sum {
		return ratio.shares()
	}
	return softmax(ratio)
}

// agreement is line 14, on two ratios. Cells are ranked before the softmax, which can round most of them to 0.
func (o Options) agreement(question, sample Map) float64 {
	count := int(math.Ceil(o.TopShare*float64(len(question)) - rounding))
	inQuestion, shared := question.top(count), 0
	for i, inSample := range sample.top(count) {
		if inSample && inQuestion[i] {
			shared++
		}
	}
	iou := float64(shared) / float64(2*count-shared)
	return o.CosineWeight*cosine(o.normalize(question), o.normalize(sample)) + (1-o.CosineWeight)*iou
}

// top marks the heaviest cells. Of equal ones, the earlier comes first.
func (m Map) top(count int) []bool {
	order := make([]int, len(m))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(m[b], m[a]) })
	marked := make([]bool, len(m))
	for _, i := range order[:count] {
		marked[i] = true
	}
	return marked
}

// shares scales the weights to a sum of 1, unless all are 0.
func (m Map) shares() Map {
	total := cmp.Or(sum(m), 1)
	return apply(m, func(weight float64) float64 { return weight / total })
}

func softmax(m Map) Map {
	peak := slices.Max(m)
	return apply(m, func(weight float64) float64 { return math.Exp(weight - peak) }).shares()
}

// cosine is 0 beside a map of zeros.
func cosine(a, b Map) float64 { return dot(a, b) / cmp.Or(math.Sqrt(dot(a, a)*dot(b, b)), 1) }

func dot(a, b Map) (total float64) {
	for i := range a {
		total += a[i] * b[i]
	}
	return total
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func apply(m Map, change func(float64) float64) Map {
	return combine(m, m, func(weight, _ float64) float64 { return change(weight) })
}

func combine(a, b Map, join func(a, b float64) float64) Map {
	joined := make(Map, len(a))
	for i := range a {
		joined[i] = join(a[i], b[i])
	}
	return joined
}
