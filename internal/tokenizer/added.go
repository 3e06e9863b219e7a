package tokenizer

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// addedToken is a token that is found by its spelling, before the model sees the text.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"` // never inside a word
	LStrip     bool   `json:"lstrip"`      // swallows the white space before it
	RStrip     bool   `json:"rstrip"`      // swallows the white space after it
	Normalized bool   `json:"normalized"`  // found after normalization
	Special    bool   `json:"special"`     // a control token

	verbatim bool // Content is normalized already
}

// addedTokens groups the added tokens by where they are looked for.
type addedTokens struct {
	inMarkup     matcher
	inPlainText  matcher // inMarkup without the control tokens
	inNormalized matcher
}

// newAddedTokens also respells normalized tokens in vocab, since that is how they decode.
func newAddedTokens(tokens []addedToken, normalize normalizer, vocab *vocabulary) (addedTokens, error) {
	added := addedTokens{matcher{}, matcher{}, matcher{}}
	for _, token := range tokens {
		if token.Normalized && !token.verbatim {
			// Once normalized, markup and plain text can no longer be told apart.
			if token.Special && len(normalize) > 0 {
				return added, unsupported("special token %s with normalized", token.Content)
			}
			token.Content = normalize.apply(token.Content, sequenceStart)
			vocab.tokens[token.ID] = token.Content
		}
		switch {
		case token.Content == "":
			return added, fmt.Errorf("added token %d is empty", token.ID)
		case token.Special:
			added.inMarkup.add(&token)
		case token.Normalized:
			added.inNormalized.add(&token)
		default:
			added.inMarkup.add(&token)
			added.inPlainText.add(&token)
		}
	}
	return added, nil
}

// matcher lists added tokens by their first byte, longest first.
type matcher map[byte][]*addedToken

func (m matcher) add(token *addedToken) {
	rivals := m[token.Content[0]]
	at, _ := slices.BinarySearchFunc(rivals, len(token.Content), func(rival *addedToken, length int) int {
		return length - len(rival.Content)
	})
	m[token.Content[0]] = slices.Insert(rivals, at, token)
}

// cut yields each token of text with the text before it, and at last the rest with a nil token.
func (m matcher) cut(text string) iter.Seq2[string, *addedToken] {
	return func(yield func(string, *addedToken) bool) {
		done := 0
		for next := 0; len(m) > 0 && next < len(text); {
			token := m.longestPrefix(text[next:])
			if token == nil {
				next++
				continue
			}
			start := next
			next += len(token.Content)
			if token.SingleWord && touchesWord(text[:start], text[next:]) {
				continue
			}
			before := text[done:start]
			if token.LStrip {
				before = strings.TrimRightFunc(before, unicode.IsSpace)
			}
			if token.RStrip {
				next = len(text) - len(strings.TrimLeftFunc(text[next:], unicode.IsSpace))
			}
			if !yield(before, token) {
				return
			}
			done = next
		}
		yield(text[done:], nil)
	}
}

func (m matcher) longestPrefix(text string) *addedToken {
	for _, token := range m[text[0]] {
		if strings.HasPrefix(text, token.Content) {
			return token
		}
	}
	return nil
}

// wordCharacters is Unicode's \w.
var wordCharacters = []*unicode.RangeTable{
	unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control,
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return unicode.In(last, wordCharacters...) || unicode.In(first, wordCharacters...)
}
