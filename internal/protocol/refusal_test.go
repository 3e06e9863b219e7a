package protocol

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func TestRefusalText(t *testing.T) {
	got := Refusal{Missing: []string{"cup", "skis"}, Clues: []string{Clue("skis", true, "next to", "desk")}}.String()
	want := "Sorry, I can not answer the question. Some visual information about the following objects " +
		"is missing or unclear: cup, skis.\nThe skis are most likely to appear next to the desk."
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestParseRefusal(t *testing.T) {
	for _, test := range []struct {
		name, reply string
		want        Refusal
		refuses     bool
	}{
		{"an answer", "Sorry, there are two: a cat and a dog.", Refusal{}, false},
		{"the opening alone", " sorry, i CAN NOT answer", Refusal{}, true},
		{"cut before the list", refusalPreamble, Refusal{}, true},
		{"cut in the list", refusalPreamble + "cup, hot d", Refusal{Missing: []string{"cup", "hot d"}}, true},
		{"after other text", "İ: " + refusalPreamble + "cup.", Refusal{Missing: []string{"cup"}}, true},
		{"a clue on the same line", refusalPreamble + "cup. Look up.", Refusal{[]string{"cup"}, []string{"Look up."}}, true},
		{"repeats", refusalPreamble + "cup,, cup.\r\n\r\nUp.\r\nUp.", Refusal{[]string{"cup"}, []string{"Up."}}, true},
	} {
		got, refuses := ParseRefusal(test.reply)
		if refuses != test.refuses || !cmp.Equal(got, test.want) {
			t.Errorf("%s: got %#v, %v; want %#v, %v", test.name, got, refuses, test.want, test.refuses)
		}
	}
}

func TestRefusalsRoundTrip(t *testing.T) {
	name := rapid.StringMatching(`[a-zé0-9]{1,8}([ .:'-][a-z0-9]{1,8})?`)
	rapid.Check(t, func(t *rapid.T) {
		want := Refusal{Missing: rapid.SliceOfNDistinct(name, 1, 4, rapid.ID).Draw(t, "missing")}
		for _, object := range want.Missing {
			if rapid.Bool().Draw(t, "has a clue") {
				want.Clues = append(want.Clues, Clue(object, false, "above", name.Draw(t, "anchor")))
			}
		}
		got, refuses := ParseRefusal(want.String())
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); !refuses || diff != "" {
			t.Fatalf("refuses = %v, (-want +got):\n%s", refuses, diff)
		}
	})
}
