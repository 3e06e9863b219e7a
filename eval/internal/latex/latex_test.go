package latex

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func rounded(text string) string {
	if value, ok := Evaluate(text); ok {
		return value.Round(2).String()
	}
	return ""
}

func TestArithmeticAgreesWithPython(t *testing.T) {
	var cases []struct{ Text, Rounded string }
	testkit.Check(jsonfile.Read("testdata/expressions.json", &cases))
	for _, c := range cases {
		if got := rounded(c.Text); got != c.Rounded {
			t.Errorf("%s: got %q, want %s", c.Text, got, c.Rounded)
		}
	}
}

// The values are those of latex2sympy2 1.9.0.
func TestTheOfficialParsersHabits(t *testing.T) {
	for text, want := range map[string]string{
		`2\frac{1}{2}`: "1.0", "3:4": "0.75", "2^2^3": "64", "2^10": "1024", `1/2\pi`: "0.16", "-2^2": "-4", "2--3": "5",
		"5,600": "5600", "007": "7", `5.5\%`: "0.06", "2.675": "2.67", "$x=5$": "5", "1<2": "1", `2\le1`: "0", "5'3": "15",
		"5.so": "5", "5)x": "5", "3triangles": "3", "5.5.5": "2.75", `\sqrt[3]{8}`: "2.0", `\binom{5}{2}`: "10", "e^2": "7.39",
		`\sin30\cos30`: "-0.15", `\sin2/3`: "0.62", `\sin^{-1}1`: "1.57", `\sin^{2}1`: "0.71", `\log100`: "2.0",
		"": "", "5cm": "", "5,6": "", "5%": "", "2+": "", "2^-1": "", `\frac12`: "", "(2]": "", "1/0": "", "(1/0)^0": "",
		`\sqrt{-1}`: "", "2.5!": "", "ab=5": "", `\ln2`: "", "|-5|": "", "1e3": "",
	} {
		if got := rounded(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestWholeNumbersAreExact(t *testing.T) {
	if a, b, c := rounded("2^{2000}"), rounded("4^{1000}"), rounded("2^{2000}+1"); a != b || a == c {
		t.Errorf("got %.10s, %.10s and %.10s", a, b, c)
	}
}

func TestHugeExpressionsHaveNoValue(t *testing.T) {
	for _, text := range []string{
		"9^{9^{9^{9}}}", "99!!!", `\binom{99999999}{9999999}`, strings.Repeat("1+", 1e6) + "1", strings.Repeat("9", 1e6),
		strings.Repeat("(", 100) + "1" + strings.Repeat(")", 100), strings.Repeat(`\sin`, 100) + "1",
	} {
		if got := rounded(text); got != "" {
			t.Errorf("%.20s: got %.20s", text, got)
		}
	}
}

func TestBracketsAndIgnoredEndingsKeepAValue(t *testing.T) {
	tokens := strings.Fields(`0 1 25 .5 + - * / : ^ ! ( ) { } \frac \sqrt \pi \log \sin \binom \lfloor \rfloor x ,`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(tokens), 1, 6).Draw(t, "tokens"), "")
		inBrackets := rounded("(" + text + ")")
		if balanced := !strings.Contains(text, ")"); balanced && inBrackets != "" && rounded(text+"}and so on") != inBrackets {
			t.Fatalf("%s is %q, and %s in brackets", text, rounded(text), inBrackets)
		}
	})
}

func TestOperatorsBindAsUsual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.SliceOfN(rapid.IntRange(-999, 999), 4, 4).Draw(t, "numbers")
		text := fmt.Sprintf(`%d-%d\times(%d)^2+%d`, n[0], n[1], n[2], n[3])
		if got, want := rounded(text), fmt.Sprint(n[0]-n[1]*n[2]*n[2]+n[3]); got != want {
			t.Fatalf("%s: got %q, want %s", text, got, want)
		}
	})
}
