// Package staging writes folders so that a failure or a kill never leaves a half-written one.
package staging

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// An empty path would otherwise mean the working folder.
var errNoFolder = errors.New("no output folder was given")

// WriteDir has fill write into an empty folder beside final, syncs it, and renames it to final.
// A folder already at final is replaced only after fill succeeds, and is kept on any failure.
func WriteDir(final string, fill func(tmp string) error) error {
	final, err := resolve(final)
	if err != nil {
		return err
	}
	parent := filepath.Dir(final)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	tmp := filepath.Join(parent, "."+filepath.Base(final)+".tmp-"+rand.Text()[:8])
	if err := os.Mkdir(tmp, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(tmp)

	if err := fill(tmp); err != nil {
		return err
	}
	if err := syncTree(tmp); err != nil {
		return err
	}
	return replace(final, tmp)
}

// Sweep removes the half-written folders that killed calls of [WriteDir] left in dir. None may be running there.
func Sweep(dir string) error { return sweep(dir, regexp.MustCompile(`^\..*\.tmp-\w{8}$`)) }

// SweepBeside removes all that killed calls of [WriteDir] left beside final, which must be whole.
func SweepBeside(final string) error {
	final, err := resolve(final)
	if err != nil {
		return err
	}
	return sweep(filepath.Dir(final), regexp.MustCompile(`^\.`+regexp.QuoteMeta(filepath.Base(final))+`\.tmp-\w{8}(\.old)?$`))
}

func sweep(dir string, abandoned *regexp.Regexp) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if abandoned.MatchString(entry.Name()) {
			if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckReplaceable returns an error unless [WriteDir] can replace dir without losing a user's files.
// The folder must be missing or empty, or be recognized as earlier output and hold only the given names.
func CheckReplaceable(dir string, recognize func(dir string) bool, names ...string) error {
	if dir == "" {
		return errNoFolder
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(entries) > 0 && !recognize(dir) {
		return fmt.Errorf("%s is not empty and was not written by this command; choose another folder", dir)
	}
	for _, entry := range entries {
		if !slices.Contains(names, entry.Name()) {
			return fmt.Errorf("replacing %s would delete %s; move it, or choose another folder", dir, entry.Name())
		}
	}
	return nil
}

// resolve returns the absolute path behind any links, so that a link to a folder stays a link.
func resolve(path string) (string, error) {
	if path == "" {
		return "", errNoFolder
	}
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return filepath.Abs(path)
	}
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(target); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return filepath.Abs(target)
}

// replace moves tmp to final, and deletes what was there once the move is on disk.
func replace(final, tmp string) error {
	old := tmp + ".old"
	err := os.Rename(final, old)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	movedAside := err == nil
	if err := os.Rename(tmp, final); err != nil {
		if movedAside {
			err = errors.Join(err, os.Rename(old, final))
		}
		return err
	}
	if err := syncPath(filepath.Dir(final)); err != nil {
		return err
	}
	return os.RemoveAll(old)
}

func syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path)
	})
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
