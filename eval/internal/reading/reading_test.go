package reading

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func TestDistanceAgreesWithItsDefinition(t *testing.T) {
	var slow func(a, b []rune) int
	slow = func(a, b []rune) int {
		switch {
		case len(a) == 0 || len(b) == 0:
			return len(a) + len(b)
		case a[0] == b[0]:
			return slow(a[1:], b[1:])
		}
		return 1 + min(slow(a[1:], b), slow(a, b[1:]), slow(a[1:], b[1:]))
	}
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("ab°是")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		a, b := texts.Draw(t, "a"), texts.Draw(t, "b")
		if got, want := distance(a, b), slow([]rune(a), []rune(b)); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestMathVista(t *testing.T) {
	choices, whole := MathVista{Choices: []string{"three", "是的", "abc", "no"}}, MathVista{Type: "integer"}
	for _, c := range []struct {
		form             MathVista
		extraction, want string
	}{
		{choices, " C ", "abc"}, {choices, "(d) or (A)", "no"}, {choices, "tree", "three"}, {choices, "", "是的"}, {choices, "E", "是的"},
		{whole, "2.9", "2"}, {whole, "-0.5", "0"}, {whole, "1e3", "1000"}, {whole, "1,000", ""}, {whole, "inf", ""},
		{MathVista{Type: "float", Precision: 1}, "2", "2.0"}, {MathVista{Type: "float", Precision: 2}, "1.50", "1.5"},
		{MathVista{Type: "float", Precision: 2}, "2.675", "2.67"}, {MathVista{Type: "list"}, "[1,2]", "[1,2]"},
	} {
		if got, ok := c.form.Normalize(c.extraction); got != c.want || ok != (got != "") {
			t.Errorf("%+v: got %q, %v", c, got, ok)
		}
	}
	if !choices.Direct("no") || choices.Direct("D") || !whole.Direct("3\n") || whole.Direct("3.0") || !whole.Direct("") {
		t.Error("only an empty response, a choice or a number of the right type needs no judge")
	}
}

func TestLetters(t *testing.T) {
	for response, want := range map[string]string{
		"(A), or rather (b)": "B", "(z)": "Z", "A BIRD, not a cat": "C", "C is wrong, so B.": "C", "it is a mystery": "A",
		"(A) [Answer] B [Rationale] (C)": "B", "B:": "",
	} {
		if got := M3CoT(response, []string{"cat", "dog", "bird"}); got != want {
			t.Errorf("M3CoT %q: got %q, want %q", response, got, want)
		}
	}
	for response, want := range map[string]string{
		" c. red": "C", "(D)": "D", "Option\nB": "B", "The answer is C": "C", "The answer is (C)": "T", "Answer: C": "A", "Because": "B", "": "", "**A**": "",
	} {
		if got := MMStar(response); got != want {
			t.Errorf("MMStar %q: got %q, want %q", response, got, want)
		}
	}
}

func TestSeekWorld(t *testing.T) {
	const label = "$Norway,Vestland/Western Fjords Region$"
	for _, c := range []struct {
		response, place string
		rewarded        bool
	}{
		{"<answer>no</answer> <answer>$ NORWAY, fjord western$</answer>", "NORWAY, fjord western", true},
		{"<answer>$Norway,Westland City$</answer>", "Norway,Westland City", true},
		{"<answer>$Norway,Western$</answer>", "Norway,Western", false},
		{"<answer>$Sweden,Vestland$</answer>", "Sweden,Vestland", false},
		{"<answer> Norway,Vestland</answer>", "Norway,Vestland", false},
		{"<answer>\n$Norway,Vestland$</answer>", "<answer>\n$Norway,Vestland$</answer>", false},
	} {
		if tagged, place := Place(c.response); place != c.place || Rewarded(tagged, label) != c.rewarded {
			t.Errorf("%+v: got %q", c, place)
		}
	}
}

func TestTheRewardAgreesWithSeekWorldsOwn(t *testing.T) {
	for line := range strings.Lines(string(testkit.Must(os.ReadFile(testkit.RealData(t, "benchmarks", "seekworld", "SYNTHETIC_cases.jsonl"))))) {
		var c struct {
			Response, Answer string
			Score            float64
		}
		if testkit.Check(json.Unmarshal([]byte(line), &c)); Rewarded(c.Response, c.Answer) != (c.Score == 1) {
			t.Errorf("%+v", c)
		}
	}
}
