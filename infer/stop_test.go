package infer

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func TestAStopperEndsBeforeTheFirstStopWhereverThePiecesEnd(t *testing.T) {
	word := rapid.StringOfN(rapid.RuneFrom([]rune("abéè")), 1, 3, -1)
	rapid.Check(t, func(t *rapid.T) {
		stops, pieces := rapid.SliceOfN(word, 0, 3).Draw(t, "stops"), rapid.SliceOf(word).Draw(t, "pieces")
		stopper, got, whole := NewStopper(stops), "", strings.Join(pieces, "")
		for _, piece := range pieces {
			if got += stopper.Add(piece); !utf8.ValidString(got) {
				t.Fatalf("a character was split: %q", got)
			}
		}
		got += stopper.End("")
		want, firstEnd := whole, len(whole)+1
		for _, stop := range stops {
			if before, _, found := strings.Cut(whole, stop); found {
				if end := len(before + stop); end < firstEnd || end == firstEnd && len(before) < len(want) {
					want, firstEnd = before, end
				}
			}
		}
		if got != want || stopper.Stopped() != (want != whole) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
