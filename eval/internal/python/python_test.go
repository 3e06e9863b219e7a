package python

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func TestNumbersAreReadRoundedAndPrintedAsInPython(t *testing.T) {
	var cases []struct {
		Text    string
		Rounded []string
		Int     bool
	}
	testkit.Check(jsonfile.Read("testdata/numbers.json", &cases))
	for _, c := range cases {
		got := []string{}
		if value, ok := Float(c.Text); ok {
			for _, decimals := range []int{0, 1, 2, 20} {
				got = append(got, Str(Round(value, decimals)))
			}
		}
		if !cmp.Equal(got, c.Rounded) || IsInt(c.Text) != c.Int {
			t.Errorf("%q: got %q and int %v, want %+v", c.Text, got, IsInt(c.Text), c)
		}
	}
}

func TestStringsAreTakenFromSource(t *testing.T) {
	const source = "# a = 'comment'\r\n" + `
plain = """one "two"
# kept\
\alpha \lambda \x41\u00e9\n"""
TABLE = {
    1: \
    '''first''',  # note
    'key': r"\n{}",
}
def f(x=1):
    if x == "compared": plain = f'it\'s {x}'
empty = ""
`
	want := map[string]string{
		"plain": "one \"two\"\n# kept\alpha \\lambda Aé\n", "TABLE[1]": "first", "TABLE[key]": `\n{}`, "plain#2": "it's {x}", "empty": "",
	}
	if diff := cmp.Diff(want, Strings(source)); diff != "" {
		t.Error(diff)
	}
}

func TestAnyQuotedStringComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		after := rapid.StringOf(rapid.RuneFrom([]rune("\"'\\{}:=#a\n"))).Draw(t, "after")
		if got := Strings(fmt.Sprintf("name = %s\n%s", strconv.Quote(text), after))["name"]; got != text {
			t.Fatalf("got %q", got)
		}
	})
}
