package tokenizer_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestStreamEqualsDecode(t *testing.T) {
	for _, family := range families {
		tok := load(t, family)
		rapid.Check(t, func(t *rapid.T) {
			ids := rapid.SliceOf(rapid.IntRange(-1, tok.Size()+64)).Draw(t, "ids")
			ids = append(ids, tok.Encode(anyText.Draw(t, "text"))...)
			stream := tok.NewStream()
			var pieces []string
			for _, id := range ids {
				pieces = append(pieces, stream.Add(id))
			}
			pieces = append(pieces, stream.Flush())
			if slices.ContainsFunc(pieces, func(piece string) bool { return !utf8.ValidString(piece) }) {
				t.Fatalf("%s: a broken character in %q", family, pieces)
			}
			if got, want := strings.Join(pieces, ""), tok.Decode(slices.DeleteFunc(ids, tok.IsControl)); got != want {
				t.Fatalf("%s: streamed %q, decoded %q", family, got, want)
			}
		})
	}
}

func TestStreamHoldsBackOnlyUnfinishedCharacters(t *testing.T) {
	for _, test := range []struct {
		family string
		tokens []string
		want   []string // a piece for each token, then the flush
	}{
		{"llava", []string{"<s>", "▁the", "<0x0A>", "▁the"}, []string{"", "the", "\n", " the", ""}},
		{"llava", []string{"<0xE7>", "<0x8C>", "<0xAB>"}, []string{"", "", "猫", ""}},
		{"llava", []string{"<0xE7>", "<0x8C>", "a", "<0xE7>"}, []string{"", "", "\ufffd\ufffda", "", "\ufffd"}},
		{"smolvlm", []string{"Ġthe", "<image>", "ç", "Į", "«"}, []string{" the", "", "", "", "猫", ""}},
		{"smolvlm", []string{"ç", "Į", "a", "ç", "Į"}, []string{"", "", "\ufffda", "", "", "\ufffd"}},
	} {
		tok := load(t, test.family)
		stream := tok.NewStream()
		var got []string
		for _, token := range test.tokens {
			id, ok := tok.ID(token)
			if !ok {
				t.Fatalf("%s has no token %q", test.family, token)
			}
			got = append(got, stream.Add(id))
		}
		if got = append(got, stream.Flush()); !slices.Equal(got, test.want) {
			t.Errorf("%s %q: got %q, want %q", test.family, test.tokens, got, test.want)
		}
	}
}

func TestIDsBeyondTheVocabularyGiveNoText(t *testing.T) {
	tok := load(t, "llava")
	ids := slices.Concat([]int{tok.Size()}, tok.Encode("the cat"), []int{-1, tok.Size() + 63})
	if got := tok.Decode(ids); got != "the cat" {
		t.Errorf("got %q", got)
	}
}
