package prompt

// A plane is a run of image tokens that have rows and columns, for M-RoPE.
type plane struct {
	Span
	cols int
}

// positions numbers the first tokens along three axes. Text counts up on all of them. A plane's tokens
// share a place on the first, and spread out on the other two, and the text after it follows the farthest.
func positions(tokens int, planes []plane) [][3]int {
	numbered, next := make([][3]int, 0, tokens), 0
	textUpTo := func(end int) {
		for ; len(numbered) < end; next++ {
			numbered = append(numbered, [3]int{next, next, next})
		}
	}
	for _, p := range planes {
		textUpTo(p.Start)
		for i := range p.End - p.Start {
			numbered = append(numbered, [3]int{next, next + i/p.cols, next + i%p.cols})
		}
		next += max(p.cols, (p.End-p.Start)/p.cols)
	}
	textUpTo(tokens)
	return numbered
}
