package infer

import "strings"

// A Stopper passes a growing text on, up to its first stop text.
type Stopper struct {
	stops   []string
	held    string // it may be the start of a stop text
	stopped bool
}

// NewStopper returns a stopper for some texts, none of which is empty.
func NewStopper(stops []string) *Stopper { return &Stopper{stops: stops} }

// Add takes the next piece, and returns the text that is now known to come before any stop.
func (s *Stopper) Add(piece string) string {
	if s.stopped {
		return ""
	}
	text := s.held + piece
	// The stop that is complete first wins, so that the result does not depend on where the pieces end.
	for end := len(s.held) + 1; end <= len(text); end++ {
		start := end
		for _, stop := range s.stops {
			if strings.HasSuffix(text[:end], stop) {
				start = min(start, end-len(stop))
			}
		}
		if start < end {
			s.held, s.stopped = "", true
			return text[:start]
		}
	}
	safe := 0
	for safe < len(text) && !s.startsAStop(text[safe:]) {
		safe++
	}
	s.held = text[safe:]
	return text[:safe]
}

func (s *Stopper) startsAStop(text string) bool {
	for _, stop := range s.stops {
		if strings.HasPrefix(stop, text) {
			return true
		}
	}
	return false
}

// Stopped reports whether a stop text has come.
func (s *Stopper) Stopped() bool { return s.stopped }

// End takes the last piece, and returns the rest of the text.
func (s *Stopper) End(piece string) string {
	piece = s.Add(piece)
	return piece + s.held
}
