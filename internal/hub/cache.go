package hub

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/fovea-vlm/fovea/internal/safetensors"
)

// repoCache is one repository's part of the Hugging Face cache:
//
//	models--owner--model/blobs/ETAG             a file's content
//	models--owner--model/snapshots/COMMIT/NAME  a link to a blob
//	models--owner--model/refs/REVISION          the commit of a branch or tag
//	models--owner--model/.fovea/COMMIT          the names that a complete snapshot has; our addition
//	.locks/models--owner--model/ETAG.lock       held while a blob is downloaded
type repoCache struct {
	dir     string
	lockDir string
}

func newRepoCache(cacheDir, repo string) repoCache {
	folder := "models--" + strings.ReplaceAll(repo, "/", "--")
	return repoCache{dir: filepath.Join(cacheDir, folder), lockDir: filepath.Join(cacheDir, ".locks", folder)}
}

func (c repoCache) blob(etag string) string       { return filepath.Join(c.dir, "blobs", etag) }
func (c repoCache) lock(etag string) string       { return filepath.Join(c.lockDir, etag+".lock") }
func (c repoCache) snapshot(commit string) string { return filepath.Join(c.dir, "snapshots", commit) }
func (c repoCache) ref(revision string) string    { return filepath.Join(c.dir, "refs", revision) }
func (c repoCache) contents(commit string) string { return filepath.Join(c.dir, ".fovea", commit) }

// commitOf returns the commit that a revision last stood for, or "" if that is not known.
func (c repoCache) commitOf(revision string) string {
	if commitPattern.MatchString(revision) {
		return revision
	}
	commit, _ := os.ReadFile(c.ref(revision))
	return commitPattern.FindString(strings.TrimSpace(string(commit)))
}

func (c repoCache) setRef(revision, commit string) error {
	if c.commitOf(revision) == commit {
		return nil
	}
	return writeFile(c.ref(revision), commit)
}

// missing returns those of names that a snapshot lacks. A link whose blob is gone is lacking.
func (c repoCache) missing(commit string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return exists(filepath.Join(c.snapshot(commit), name))
	})
}

func (c repoCache) hasWeights(commit string) bool {
	names, err := safetensors.WeightFiles(c.snapshot(commit))
	return err == nil && len(c.missing(commit, names)) == 0
}

func (c repoCache) isComplete(commit string) bool {
	names, err := os.ReadFile(c.contents(commit))
	return err == nil && len(c.missing(commit, strings.Split(string(names), "\n"))) == 0
}

// markComplete saves the next start a network call. A read-only cache works without the mark.
func (c repoCache) markComplete(commit string, names []string) {
	_ = writeFile(c.contents(commit), strings.Join(names, "\n"))
}

// link puts a blob into a snapshot. The link is relative, so that the cache can be moved.
func (c repoCache) link(commit, name, etag string) error {
	path := filepath.Join(c.snapshot(commit), name)
	if exists(path) {
		return nil // another process got there first, and the snapshot may be in use
	}
	target, err := filepath.Rel(filepath.Dir(path), c.blob(etag))
	if err != nil {
		return err
	}
	if err := makeParent(path); err != nil {
		return err
	}
	return renameio.Symlink(target, path)
}

func writeFile(path, text string) error {
	if err := makeParent(path); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(text), 0o666)
}

func makeParent(path string) error {
	return os.MkdirAll(filepath.Dir(path), 0o777)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
