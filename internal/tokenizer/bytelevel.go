package tokenizer

import (
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// gpt2Words is the pattern that ByteLevel splits by.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// newByteLevel splits text as GPT-2 does, and spells each byte as a printable character.
func newByteLevel(s *stage) splitStep {
	pattern := regexp2.MustCompile(gpt2Words, noBacktrackingLimit)
	return func(words []string, text string, at place) []string {
		if enabled(s.AddPrefixSpace) && at != midText && text[0] != ' ' {
			text = " " + text
		}
		first := len(words)
		if enabled(s.UseRegex) {
			words = isolateMatches(words, text, pattern)
		} else {
			words = append(words, text)
		}
		for i := first; i < len(words); i++ {
			words[i] = spellBytes(words[i])
		}
		return words
	}
}

var letterOfByte, byteOfLetter = byteAlphabet()

// byteAlphabet returns GPT-2's alphabet: printable Latin-1 stands for itself, and the other
// bytes take the characters from U+0100 on.
func byteAlphabet() (letters [256]rune, bytes map[rune]byte) {
	bytes = make(map[rune]byte, len(letters))
	spare := rune(0x100)
	for b := range rune(len(letters)) {
		letters[b] = b
		if printable := '!' <= b && b <= '~' || '¡' <= b && b != '\u00ad'; !printable {
			letters[b] = spare
			spare++
		}
		bytes[letters[b]] = byte(b)
	}
	return letters, bytes
}

func spellBytes(word string) string {
	var spelled strings.Builder
	spelled.Grow(2 * len(word))
	for _, b := range []byte(word) {
		spelled.WriteRune(letterOfByte[b])
	}
	return spelled.String()
}

// unspellBytes undoes spellBytes. An added token with other characters stands for itself.
func unspellBytes(token string) string {
	raw := make([]byte, 0, len(token))
	for _, letter := range token {
		b, ok := byteOfLetter[letter]
		if !ok {
			return token
		}
		raw = append(raw, b)
	}
	return string(raw)
}
