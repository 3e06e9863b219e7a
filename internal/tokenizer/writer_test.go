package tokenizer_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// anyText mixes words, white space, control tokens and any characters but ▁, which SentencePiece
// cannot tell from a space.
var anyText = rapid.Custom(func(t *rapid.T) string {
	fragment := rapid.OneOf(
		rapid.SampledFrom([]string{" ", "  ", "\n", "\r\n", "the", "cat", "12", "'s", "🐈", "<image>", "</s>", "<0x0A>"}),
		rapid.StringN(0, 3, -1),
	)
	return strings.ReplaceAll(strings.Join(rapid.SliceOf(fragment).Draw(t, "fragments"), ""), "▁", "")
})

func TestPlainTextRoundTrips(t *testing.T) {
	for _, family := range families {
		tok := load(t, family)
		rapid.Check(t, func(t *rapid.T) {
			head, tail := anyText.Draw(t, "head"), anyText.Draw(t, "tail")
			w := tok.NewWriter()
			w.Text(head)
			cut := w.Offset()
			w.Text(tail)
			ids := w.IDs()
			if slices.ContainsFunc(ids, tok.IsControl) {
				t.Fatalf("%s: a control token in %v", family, ids)
			}
			if before, all := tok.Decode(ids[:cut]), tok.Decode(ids); before != head || all != head+tail {
				t.Fatalf("%s: decoded %q before the offset and %q in all", family, before, all)
			}
		})
	}
}

func TestTextRunsOnBetweenCalls(t *testing.T) {
	for _, family := range families {
		tok := load(t, family)
		w := tok.NewWriter()
		w.Markup("<image>What col")
		w.Text("or is the ans")
		w.Markup("wer<image>")
		if got, want := w.IDs(), tok.Encode("<image>What color is the answer<image>"); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", family, got, want)
		}
	}
}

func TestStartTokenIsOutsideTheText(t *testing.T) {
	tok := parse(t, patched(t, "llava", `{"normalizer": null,
		"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false}}`))
	w := tok.NewWriter(1)
	w.Text("What")
	spaced, _ := tok.ID("▁What")
	if got, want := w.IDs(), []int{1, spaced}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMergesNeverMakeAControlToken(t *testing.T) {
	tok, err := tokenizer.Parse([]byte(`{"added_tokens": [{"id": 2, "content": "<>", "special": true}],
		"model": {"ignore_merges": true, "vocab": {"<": 0, ">": 1, "<>": 2}, "merges": ["< >"]},
		"decoder": {"type": "Fuse"}}`))
	testkit.Check(err)
	w := tok.NewWriter()
	w.Text("<>")
	if got, want := w.IDs(), []int{0, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestInvalidUTF8IsReplaced(t *testing.T) {
	for _, family := range families {
		tok := load(t, family)
		if got, want := tok.Decode(tok.Encode("a\xffb")), "a\ufffdb"; got != want {
			t.Errorf("%s: got %q, want %q", family, got, want)
		}
	}
}

// A quadratic merge loop, or a regular expression that gives up, would not get through these.
func TestLongWordsFromSeveralGoroutines(t *testing.T) {
	var group sync.WaitGroup
	for _, family := range families {
		tok := load(t, family)
		for _, unit := range []string{"the", " ", "\n"} {
			group.Go(func() {
				text := strings.Repeat(unit, 100_000)
				if tok.Decode(tok.Encode(text)) != text {
					t.Errorf("%s: a run of %q did not round trip", family, unit)
				}
			})
		}
	}
	group.Wait()
}
