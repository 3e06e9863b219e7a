package source

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

const jsonSpace = " \t\r\n"

// A scanner reads the plainest JSON in one pass, which is several times faster than a general decoder.
// At anything else, sound or not, it fails, and its caller turns to that decoder.
type scanner struct {
	text   []byte
	at     int
	failed bool
}

// take passes white space, and then a character if it is next.
func (s *scanner) take(character byte) bool {
	for ; s.at < len(s.text); s.at++ {
		switch s.text[s.at] {
		case character:
			s.at++
			return true
		case ' ', '\t', '\r', '\n':
		default:
			return false
		}
	}
	return false
}

func (s *scanner) expect(character byte) { s.failed = !s.take(character) || s.failed }

// more reports whether a list or an object goes on after a member, and takes its end if not.
func (s *scanner) more(end byte) bool {
	if !s.failed && s.take(',') {
		return true
	}
	s.expect(end)
	return false
}

// key reads a member's name as it is written, and the colon.
func (s *scanner) key() []byte {
	s.expect('"')
	length := bytes.IndexByte(s.text[s.at:], '"')
	if length < 0 {
		s.failed = true
		return nil
	}
	name := s.text[s.at : s.at+length]
	s.at += length + 1
	s.expect(':')
	return name
}

// number reads a decimal with no exponent. If it is a whole number of hundredths, exact is true.
func (s *scanner) number() (text []byte, hundredths int64, exact bool) {
	negative := s.take('-')
	data, start := s.text, s.at
	at := start
	for ; at < len(data) && data[at]-'0' <= 9; at++ {
		hundredths = 10*hundredths + int64(data[at]-'0')
	}
	digits, decimals := at-start, 0
	s.failed = s.failed || digits == 0 || (digits > 1 && data[start] == '0')
	hundredths *= 100
	if at < len(data) && data[at] == '.' {
		for at++; at < len(data) && data[at]-'0' <= 9; at, decimals = at+1, decimals+1 {
			if decimals < 2 {
				hundredths += int64(data[at]-'0') * int64(10-9*decimals)
			}
		}
		s.failed = s.failed || decimals == 0
	}
	if negative {
		start, hundredths = start-1, -hundredths
	}
	s.at = at
	return data[start:at], hundredths, digits <= maxPackedDigits && decimals <= 2
}

func (s *scanner) float() float64 {
	text, hundredths, exact := s.number()
	if exact {
		return float64(hundredths) / 100
	}
	value, err := strconv.ParseFloat(string(text), 64)
	s.failed = s.failed || err != nil
	return value
}

// integer reads a number with no decimal point, as it is written.
func (s *scanner) integer() []byte {
	text, _, _ := s.number()
	s.failed = s.failed || bytes.IndexByte(text, '.') >= 0
	return text
}

// polygons reads a list of lists of whole hundredths, and appends it in the packed form of a [segmentation].
func (s *scanner) polygons(packed []byte) []byte {
	packed = append(packed, packedMark)
	s.expect('[')
	for goOn := true; goOn; goOn = s.more(']') {
		s.expect('[')
		var last, beforeLast int64
		for goOn := !s.take(']'); goOn; goOn = s.more(']') {
			_, value, exact := s.number()
			s.failed = s.failed || !exact
			step := value - beforeLast
			if step >= 0 {
				step++
			}
			packed, last, beforeLast = binary.AppendVarint(packed, step), value, last
		}
		packed = append(packed, endOfPolygon)
	}
	return packed
}
