// Package testkit holds what the tests of several packages share.
package testkit

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// RunSeeded runs a package's tests with repeatable property tests. A -rapid.seed on the command line still wins.
func RunSeeded(m *testing.M) {
	Check(flag.Set("rapid.seed", "1"))
	m.Run()
}

// RealData returns a path under FOVEA_TESTDATA, and skips the test if that is not set.
func RealData(t testing.TB, path ...string) string {
	t.Helper()
	root := os.Getenv("FOVEA_TESTDATA")
	if root == "" {
		t.Skip("set FOVEA_TESTDATA to test on real data")
	}
	return filepath.Join(root, filepath.Join(path...))
}

// Copy returns a temporary copy of a folder.
func Copy(t *testing.T, dir string) string {
	copied := t.TempDir()
	Check(os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// Near fails the test unless each value is within tolerance of the wanted one.
func Near[F float32 | float64](t testing.TB, what string, got, want []F, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Errorf("%s: got %d values, want %d", what, len(got), len(want))
		return
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
			t.Errorf("%s: value %d is %v, want %v within %v", what, i, got[i], want[i], tolerance)
			return
		}
	}
}

// Check panics on an error in a test's set-up.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is [Check] for a call that also returns a value.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Mentions fails the test unless err is an error whose text has all the phrases.
func Mentions(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got error %q, want one that mentions %q", fmt.Sprint(err), phrase)
		}
	}
}

// Replace edits a file, which must hold the old text.
func Replace(path, old, replacement string) {
	text := string(Must(os.ReadFile(path)))
	if !strings.Contains(text, old) {
		panic(fmt.Sprintf("%s does not hold %q", path, old))
	}
	Check(os.WriteFile(path, []byte(strings.Replace(text, old, replacement, 1)), 0o666))
}
