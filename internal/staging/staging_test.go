package staging

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func holding(name string) func(string) error {
	return func(tmp string) error { return os.WriteFile(filepath.Join(tmp, name), nil, 0o666) }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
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
	must(t, WriteDir(final, holding("first")))

	diskFull := errors.New("disk full")
	err := WriteDir(final, func(tmp string) error { return errors.Join(holding("half")(tmp), diskFull) })
	if !errors.Is(err, diskFull) {
		t.Errorf("got %v, want fill's error", err)
	}
	wantEntries(t, final, "first")

	must(t, WriteDir(final+"/", holding("second")))
	wantEntries(t, final, "second")
	wantEntries(t, parent, "out")
}

func TestWriteDirRestoresWhenTheRenameFails(t *testing.T) {
	final := filepath.Join(t.TempDir(), "out")
	must(t, WriteDir(final, holding("first")))
	if replace(final, final+".vanished") == nil {
		t.Error("a missing folder was moved into place")
	}
	wantEntries(t, final, "first")
}

func TestWriteDirFollowsALink(t *testing.T) {
	target, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(target, link))
	must(t, WriteDir(link, holding("file")))
	wantEntries(t, target, "file")
}

func TestWriteDirKeepsAFile(t *testing.T) {
	dir := t.TempDir()
	must(t, holding("notes")(dir))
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
			must(t, holding(name)(dir))
		}
		if err := CheckReplaceable(dir, func(string) bool { return test.recognized }, "data"); (err == nil) != test.ok {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
}
