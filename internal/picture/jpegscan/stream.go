package jpegscan

import (
	"bytes"
	"encoding/binary"
)

// A stream is the entropy-coded data between two markers.
type stream struct {
	coded    []byte // without the zero that is stuffed after each 0xff, and with slack at the end
	position uint   // in bits
}

// slack lets eight bytes be loaded from any position.
const slack = 8

// load takes the data up to the next marker, which must be the given one, and returns what follows.
func (s *stream) load(data []byte, marker byte) (rest []byte, ok bool) {
	s.coded, s.position = s.coded[:0], 0
	for {
		i := bytes.IndexByte(data, 0xff)
		if i < 0 || i+1 == len(data) {
			return nil, false
		}
		if data[i+1] != 0 {
			s.coded = append(append(s.coded, data[:i]...), make([]byte, slack)...)
			return data[i+2:], data[i+1] == marker
		}
		s.coded, data = append(s.coded, data[:i+1]...), data[i+2:]
	}
}

// usedUp reports whether all that is left is the padding of the last byte.
func (s *stream) usedUp() bool { return int((s.position+7)/8) == len(s.coded)-slack }

// skipBlock passes over a block. It returns the bits that the block starts with, and the step over
// its DC coefficient, which is 0 if the block is damaged.
//
// Nearly all of a scan's time goes here. The loop calls nothing and just fits the registers.
func (s *stream) skipBlock(c channel) (start uint64, dc step) {
	coded, position := s.coded, s.position
	if overruns(coded, position) {
		return 0, 0
	}
	start = peek(coded, position)
	dc = c.dc.single(start)
	window := start << dc.bits()
	position += dc.bits()
	for left := uint(coefficients - 1); !overruns(coded, position); {
		// No step is over 31 bits, so the look-up need not wait for the refill.
		next := c.ac.group(window)
		window = peek(coded, position)
		if !next.fits(left) { // a long code, or a group that runs into the next block
			if next = c.ac.single(window); !next.fits(left) {
				break
			}
		}
		window <<= next.bits()
		position += next.bits()
		left -= next.count()
		if next&endsBlock != 0 || left == 0 {
			s.position = position
			return start, dc
		}
	}
	return 0, 0
}

// overruns is the bounds check of [peek], which the compiler then leaves out.
func overruns(coded []byte, position uint) bool { return position/8+8 > uint(len(coded)) }

// peek returns the next 57 bits or more, at the top of a word.
func peek(coded []byte, position uint) uint64 {
	i := position / 8
	return binary.BigEndian.Uint64(coded[i:i+8:i+8]) << (position % 8)
}

// dcChange returns how a block's DC coefficient differs from that of the block before it.
func dcChange(start uint64, dc step) int {
	ones := 1<<(dc.count()&15) - 1
	extra := int(start>>(-dc.bits()&63)) & ones
	// The lower half of the values are the negative ones. A branch would often be mispredicted.
	return extra - ones&((2*extra-ones)>>63)
}
