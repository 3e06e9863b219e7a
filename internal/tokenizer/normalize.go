package tokenizer

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

// place says what comes before a stretch of text, which decides whether it gets a leading space.
type place int

const (
	sequenceStart place = iota
	afterSplit          // after an added token or another word
	midText             // after a cut made by [Writer.Offset], which the text knows nothing of
)

// normalizer rewrites text before it is split into words.
type normalizer []func(text string, at place) string

func newNormalizer(stages []*stage) (normalizer, error) {
	var steps normalizer
	for _, s := range stages {
		switch s.Type {
		case "NFC":
			steps = append(steps, func(text string, _ place) string { return norm.NFC.String(text) })
		case "Prepend":
			steps = append(steps, func(text string, at place) string {
				if text == "" || at == midText {
					return text
				}
				return s.Prepend + text
			})
		case "Replace":
			replace, err := newReplace(s)
			if err != nil {
				return nil, err
			}
			steps = append(steps, func(text string, _ place) string { return replace(text) })
		default:
			return nil, unsupported("normalizer %s", s.Type)
		}
	}
	return steps, nil
}

func (n normalizer) apply(text string, at place) string {
	for _, step := range n {
		text = step(text, at)
	}
	return text
}

// newReplace returns the Replace stage, which normalizers and decoders share.
func newReplace(s *stage) (func(string) string, error) {
	if s.Pattern.String == "" {
		return nil, unsupported("Replace with a Regex or empty pattern")
	}
	return func(text string) string { return strings.ReplaceAll(text, s.Pattern.String, s.Content) }, nil
}
