package source

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	ogrek "github.com/kisielk/og-rek"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func pickleFixture(name string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join("testdata", "refs", name))))
}

func TestPicklesThatAreRefused(t *testing.T) {
	sound := pickleFixture("refs(python3-2).p")
	for _, test := range []struct{ pickle, want string }{
		{pickleFixture("class-0.p"), "names a class"},
		{pickleFixture("class-4.p"), "names a class"},
		{"ccollections\nOrderedDict\n0" + sound, "names a class"},
		{pickleFixture("circular.p"), "holds itself"},
		{strings.Repeat("(", 100_000) + strings.Repeat("l", 100_000) + ".", "nested over 32"},
		{"(X\x00\x00\x10\x00" + strings.Repeat("a", 1<<20) + strings.Repeat("2", 200) + "l.", "shared values"},
		{"X\xff\xff\xff\xffshort.", "cut short"},
		{sound[:len(sound)/2], "cut short"},
		{"", "cut short"},
		{"(L" + strings.Repeat("9", 100) + "L\nl.", "digits"},
		{"a.", "damaged"},
		{"}.", "does not hold a list"},
		{"version https://git-lfs.github.com/spec/v1\n", "not a pickle"},
		{strings.Repeat("N", maxPickleBytes+1), "128 MiB at most"},
	} {
		_, err := pickleToJSON([]byte(test.pickle))
		testkit.Mentions(t, err, test.want)
	}
}

func TestPickledDataSurvives(t *testing.T) {
	text := rapid.StringMatching(`[ -~é猫\n]{0,300}`)
	scalar := rapid.OneOf(text.AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(-1e9, 1e9).AsAny(), rapid.Bool().AsAny())
	records := rapid.SliceOfN(rapid.MapOfN(text, rapid.SliceOfN(scalar, 0, 3), 0, 3), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		value, config := records.Draw(t, "records"), ogrek.EncoderConfig{Protocol: rapid.IntRange(0, 5).Draw(t, "protocol"), StrictUnicode: true}
		var pickle bytes.Buffer
		testkit.Check(ogrek.NewEncoderWithConfig(&pickle, &config).Encode(value))
		var got, want any
		testkit.Check(json.Unmarshal(testkit.Must(pickleToJSON(pickle.Bytes())), &got))
		testkit.Check(json.Unmarshal(testkit.Must(json.Marshal(value)), &want))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	})
}
