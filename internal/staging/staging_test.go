package staging

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func holding(name string) func(string) error {
	return func(tmp string) error { return os.WriteFile(filepath.Join(tmp, name), nil, 0o666) }
}

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testkit.Check(err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func TestWriteDirReplacesOnlyOnSuccess(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "new")
	final := filepath.Join(parent, "out")
	testkit.Check(WriteDir(final, holding("first")))

	diskFull := errors.New("disk full")
	err := WriteDir(final, func(tmp string) error { return errors.Join(holding("half")(tmp), diskFull) })
	if !errors.Is(err, diskFull) {
		t.Errorf("got %v, want fill's error", err)
	}
	wantEntries(t, final, "first")

	testkit.Check(WriteDir(final+"/", holding("second")))
	wantEntries(t, final, "second")
	wantEntries(t, parent, "out")
}

func TestWriteDirRestoresWhenTheRenameFails(t *testing.T) {
	final := filepath.Join(t.TempDir(), "out")
	testkit.Check(WriteDir(final, holding("first")))
	if replace(final, final+".vanished") == nil {
		t.Error("a missing folder was moved into place")
	}
	wantEntries(t, final, "first")
}

func TestWriteDirFollowsALink(t *testing.T) {
	target, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	testkit.Check(os.Symlink(target, link))
	testkit.Check(WriteDir(link, holding("file")))
	wantEntries(t, target, "file")
}

func TestWriteDirKeepsAFile(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(holding("notes")(dir))
	if WriteDir(filepath.Join(dir, "notes"), holding("file")) == nil {
		t.Error("a file was replaced by a folder")
	}
}

func TestCheckReplaceable(t *testing.T) {
	for _, test := range []struct {
		name       string
		files      []string
		recognized bool
		ok         bool
	}{
		{"empty", nil, false, true},
		{"earlier output", []string{"data"}, true, true},
		{"the same names from elsewhere", []string{"data"}, false, false},
		{"earlier output with a user's file", []string{"data", "notes"}, true, false},
	} {
		dir := t.TempDir()
		for _, name := range test.files {
			testkit.Check(holding(name)(dir))
		}
		if err := CheckReplaceable(dir, func(string) bool { return test.recognized }, "data"); (err == nil) != test.ok {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
}
