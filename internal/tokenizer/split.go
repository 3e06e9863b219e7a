package tokenizer

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/dlclark/regexp2/v2"
)

// splitter is the pre-tokenizer: it cuts text into the words that are merged one by one.
type splitter []splitStep

// splitStep appends the words of text, which is not empty, to words.
type splitStep func(words []string, text string, at place) []string

func newSplitter(stages []*stage) (splitter, error) {
	var steps splitter
	for _, s := range stages {
		var (
			step splitStep
			err  error
		)
		switch s.Type {
		case "ByteLevel":
			step = newByteLevel(s)
		case "Digits":
			step = newDigits(s)
		case "Metaspace":
			step, err = newMetaspace(s)
		case "Split":
			step, err = newSplit(s)
		default:
			err = unsupported("pre_tokenizer %s", s.Type)
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (s splitter) words(text string, at place) []string {
	words := []string{text}
	for _, step := range s {
		finer := step(nil, words[0], at)
		for _, word := range words[1:] {
			finer = step(finer, word, afterSplit)
		}
		words = finer
	}
	return words
}

// newSplit makes a word of each match of a pattern, and of the text between matches.
func newSplit(s *stage) (splitStep, error) {
	if s.Behavior != "Isolated" {
		return nil, unsupported("Split with behavior %s", s.Behavior)
	}
	// Invert swaps matches and gaps, and so changes nothing when both become words.
	pattern, err := regexp2.Compile(cmp.Or(s.Pattern.Regex, regexp2.Escape(s.Pattern.String)), noBacktrackingLimit)
	if err != nil {
		return nil, fmt.Errorf("the Split pattern: %w", err)
	}
	return func(words []string, text string, _ place) []string {
		return isolateMatches(words, text, pattern)
	}, nil
}

var noBacktrackingLimit = regexp2.OptionMaxBacktrackingStackSize(-1)

func isolateMatches(words []string, text string, pattern *regexp2.Regexp) []string {
	matches, _ := pattern.FindAllStringIndex(text, -1) // fails only on a limit, and there is none
	done := 0
	for _, match := range matches {
		for _, edge := range match {
			if edge > done {
				words, done = append(words, text[done:edge]), edge
			}
		}
	}
	if done < len(text) {
		words = append(words, text[done:])
	}
	return words
}

// cutBetween starts a new word between any two characters for which isEdge holds.
func cutBetween(words []string, text string, isEdge func(left, right rune) bool) []string {
	var (
		done int
		left rune
	)
	for i, right := range text {
		if i > 0 && isEdge(left, right) {
			words, done = append(words, text[done:i]), i
		}
		left = right
	}
	return append(words, text[done:])
}

// newDigits makes a word of each number, or of each digit.
func newDigits(s *stage) splitStep {
	return func(words []string, text string, _ place) []string {
		return cutBetween(words, text, func(left, right rune) bool {
			if unicode.IsNumber(left) {
				return s.IndividualDigits || !unicode.IsNumber(right)
			}
			return unicode.IsNumber(right)
		})
	}
}

// newMetaspace spells spaces with a visible mark, as SentencePiece does.
func newMetaspace(s *stage) (splitStep, error) {
	scheme, err := s.prependScheme()
	if err != nil {
		return nil, err
	}
	return func(words []string, text string, at place) []string {
		text = strings.ReplaceAll(text, " ", s.Replacement)
		prepend := scheme == "always" && at != midText || scheme == "first" && at == sequenceStart
		if prepend && !strings.HasPrefix(text, s.Replacement) {
			text = s.Replacement + text
		}
		if !enabled(s.Split) {
			return append(words, text)
		}
		return cutBetween(words, text, func(_, right rune) bool { return string(right) == s.Replacement })
	}, nil
}

// prependScheme says where Metaspace adds a space: "always", "first" or "never".
func (s *stage) prependScheme() (string, error) {
	if !enabled(s.AddPrefixSpace) {
		return "never", nil
	}
	switch scheme := cmp.Or(s.PrependScheme, "always"); scheme {
	case "always", "first", "never":
		return scheme, nil
	default:
		return "", unsupported("Metaspace with prepend_scheme %s", scheme)
	}
}
