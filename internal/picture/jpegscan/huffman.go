package jpegscan

import (
	"bytes"
	"iter"
)

// The number of bits that index each kind of table.
const (
	singleBits = 10
	groupBits  = 12
)

// A step passes over symbols and the extra bits after each. Its low six bits count the bits
// passed. Its high byte counts the coefficients passed, or for a DC symbol its extra bits.
// The sum of two steps is the step over both, and 0 passes over nothing.
type step uint16

// endsBlock marks a step whose last symbol is the end of block, which counts as one coefficient.
const endsBlock step = coefficients

func (s step) bits() uint  { return uint(s) & 63 }
func (s step) count() uint { return uint(s) >> 8 }

// fits reports whether s passes over some coefficients, and no more than are left.
func (s step) fits(left uint) bool { return s.count()-1 < left }

// dcStep and acStep return the step over a symbol with a code of the given length, or 0 if no
// baseline file has that symbol.
func dcStep(symbol, length uint8) step {
	if symbol > 11 {
		return 0
	}
	return step(symbol)<<8 | step(length+symbol)
}

func acStep(symbol, length uint8) step {
	zeros, extra := symbol>>4, symbol&15
	switch {
	case symbol == 0:
		return 1<<8 | endsBlock | step(length)
	case extra == 0 && zeros != 15:
		return 0
	}
	return step(zeros+1)<<8 | step(length+extra)
}

// A table decodes one symbol at a time.
type table struct {
	source []byte                    // its definition, which the next file may share
	short  [1 << singleBits]step     // by the next bits
	steps  [maxSymbols]step          // in the order of their codes
	first  [maxCodeLength + 2]uint32 // by length: the index in steps of the first such code
	end    [maxCodeLength + 1]uint32 // by length: the lowest 16 bits that start a longer code
}

// define sets the table up from a file's code, and reports whether that changed it.
func (t *table) define(code []byte, stepOf func(symbol, length uint8) step) bool {
	if bytes.Equal(code, t.source) {
		return false
	}
	t.source = append(t.source[:0], code...)
	for length := uint8(1); length <= maxCodeLength; length++ {
		count := uint32(code[length-1])
		t.first[length+1] = t.first[length] + count
		t.end[length] = t.end[length-1] + count<<(maxCodeLength-length)
		for i := t.first[length]; i < t.first[length+1]; i++ {
			t.steps[i] = stepOf(code[maxCodeLength+i], length)
		}
	}
	for s, entries := range t.spans(t.short[:], singleBits) {
		fill(entries, s)
	}
	return true
}

// spans clears a look-up of the given width, and yields the step of each code that fits it, with
// the entries whose index starts with that code.
func (t *table) spans(lookup []step, width int) iter.Seq2[step, []step] {
	return func(yield func(step, []step) bool) {
		clear(lookup)
		for length := 1; length <= width; length++ {
			span := 1 << (width - length)
			for _, s := range t.steps[t.first[length]:t.first[length+1]] {
				if !yield(s, lookup[:span]) {
					return
				}
				lookup = lookup[span:]
			}
		}
	}
}

// single returns the step over the symbol at the top of window, or 0 if there is none.
func (t *table) single(window uint64) step {
	if s := t.short[window>>(64-singleBits)]; s != 0 {
		return s
	}
	code := uint32(window >> (64 - maxCodeLength))
	for length := 1; length <= maxCodeLength; length++ {
		if code < t.end[length] {
			return t.steps[uint8(t.first[length]+(code-t.end[length-1])>>(maxCodeLength-length))]
		}
	}
	return 0
}

// An acTable also passes over several symbols at a time.
type acTable struct {
	table
	// groups holds a look-up of each width, from index 1<<width. An entry steps over all the symbols
	// whose codes lie within its index, up to an end of block.
	groups [2 << groupBits]step
}

func (t *acTable) define(code []byte) {
	if !t.table.define(code, acStep) {
		return
	}
	for width := 1; width <= groupBits; width++ {
		for s, entries := range t.spans(t.groups[1<<width:2<<width], width) {
			left := width - int(s.bits())
			if s == 0 || s&endsBlock != 0 || left <= 0 {
				fill(entries, s)
				continue
			}
			for i, rest := range t.groups[1<<left : 2<<left] {
				entries[i] = s + rest
			}
			repeat(entries, 1<<left) // for every value of the extra bits
		}
	}
}

func (t *acTable) group(window uint64) step { return t.groups[1<<groupBits+window>>(64-groupBits)] }

func fill(entries []step, s step) {
	entries[0] = s
	repeat(entries, 1)
}

// repeat fills entries with copies of the first n.
func repeat(entries []step, n int) {
	for n < len(entries) {
		n += copy(entries[n:], entries[:n])
	}
}
