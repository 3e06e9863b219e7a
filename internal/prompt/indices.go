package prompt

import "iter"

// Indices yields every index that the spans cover, in order.
func Indices(spans []Span) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range spans {
			for at := span.Start; at < span.End; at++ {
				if !yield(at) {
					return
				}
			}
		}
	}
}
