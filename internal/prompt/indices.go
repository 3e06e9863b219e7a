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

// CommonPrefix counts the tokens that two prompts start with alike.
func CommonPrefix(a, b []int) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
