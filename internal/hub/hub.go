// Package hub fetches models from the Hugging Face Hub, into the cache that Python's
// huggingface_hub uses. Either program finds what the other has downloaded.
//
// It follows the same environment variables: HF_HOME, HF_HUB_CACHE, XDG_CACHE_HOME, HF_ENDPOINT,
// HF_TOKEN, HF_TOKEN_PATH, HF_HUB_OFFLINE and HF_HUB_DOWNLOAD_TIMEOUT.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/safetensors"
)

// Resolve returns the absolute path of a model's folder, given that folder or a name of the form
// "owner/model" or "owner/model@revision". A folder wins over a name that is spelled the same.
//
// A named model's settings, tokenizer, chat template and weights are downloaded if need be, with
// reports to progress, which may be nil. An interrupted download resumes. PyTorch's .bin weights
// are fetched only from a repository that has no safetensors.
//
// A complete snapshot in the cache is used with no network call, to keep start-up quick. So a
// branch stays at the commit that is cached: name a newer commit to get it. Python fetches files
// one at a time, so its snapshots are compared with the Hub's listing once, if that can be had.
func Resolve(ctx context.Context, nameOrDir string, progress io.Writer) (dir string, err error) {
	return resolve(ctx, nameOrDir, progress, false)
}

// ResolveSettings is [Resolve] without the weights.
func ResolveSettings(ctx context.Context, nameOrDir string) (dir string, err error) {
	return resolve(ctx, nameOrDir, nil, true)
}

func resolve(ctx context.Context, nameOrDir string, progress io.Writer, settingsOnly bool) (dir string, err error) {
	info, err := os.Stat(nameOrDir)
	switch {
	case err == nil && info.IsDir():
		return filepath.Abs(nameOrDir)
	case err == nil:
		return "", fmt.Errorf("%s is a file: give the folder that holds the model's config.json", nameOrDir)
	}
	m, ok := parseName(nameOrDir)
	switch {
	case !ok && errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%q is neither an existing folder nor a Hugging Face name like owner/model", nameOrDir)
	case !ok:
		return "", err
	}

	c, err := clientFromEnvironment()
	if err != nil {
		return "", err
	}
	c.settingsOnly = settingsOnly
	if dir, err = c.resolve(ctx, m, progress); err != nil {
		return "", fmt.Errorf("model %s: %w", nameOrDir, err)
	}
	return dir, nil
}

// Name returns what to record of a model that [Resolve] found in dir: its Hub name, or its folder's absolute path.
func Name(nameOrDir, dir string) string {
	if local, err := filepath.Abs(nameOrDir); err == nil && local == dir {
		return dir
	}
	return nameOrDir
}

// model names one revision of a repository.
type model struct {
	repo     string // owner/model
	revision string // a branch, tag or commit
}

var (
	repoPattern   = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

func parseName(name string) (m model, ok bool) {
	repo, revision, pinned := strings.Cut(name, "@")
	if !pinned {
		revision = "main"
	}
	// A revision becomes a path in the cache, where "--" stands for the slash in a repository's name.
	ok = repoPattern.MatchString(repo) && !strings.Contains(repo, "--") && fs.ValidPath(revision) && revision != "."
	return model{repo: repo, revision: revision}, ok
}

func (c *client) resolve(ctx context.Context, m model, progress io.Writer) (string, error) {
	cache := newRepoCache(c.cacheDir, m.repo)
	if commit := cache.commitOf(m.revision); commit != "" && cache.hasWeights(commit) {
		if !c.offline && !cache.isComplete(commit) {
			c.topUp(ctx, cache, model{repo: m.repo, revision: commit})
		}
		return cache.snapshot(commit), ctx.Err()
	}
	if c.offline {
		return "", fmt.Errorf("there is no such folder and no whole copy in %s, and HF_HUB_OFFLINE forbids a download",
			c.cacheDir)
	}

	var files listing
	err := c.retry(ctx, func() (err error) {
		files, err = c.list(ctx, m)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("there is no such folder, and %w", err)
	}
	d := download{client: c, cache: cache, repo: m.repo, commit: files.commit}
	if err := d.snapshot(ctx, files.names, progress); err != nil {
		return "", err
	}
	return cache.snapshot(files.commit), cache.setRef(m.revision, files.commit)
}

// topUp adds the small files that Python had no use for to a snapshot that has its weights.
// A failure is no reason to refuse the snapshot: whoever needs a missing file will name it.
func (c *client) topUp(ctx context.Context, cache repoCache, m model) {
	if files, err := c.list(ctx, m); err == nil {
		d := download{client: c, cache: cache, repo: m.repo, commit: m.revision}
		// The weights that are here will do, even if the repository has them in a better format.
		otherWeights := cache.missing(m.revision, safetensors.LeadFiles())
		names := slices.DeleteFunc(files.names, func(name string) bool { return slices.Contains(otherWeights, name) })
		_ = d.snapshot(ctx, names, nil)
	}
}

// chooseFiles picks from a repository's files the small ones that describe the model, and the one
// that leads to its weights: the single file, or else the index of the shards.
func chooseFiles(names []string) (settings []string, weights string, err error) {
	hasTokenizerJSON := slices.Contains(names, "tokenizer.json")
	for _, name := range names {
		switch {
		case strings.Contains(name, "/"), strings.Contains(name, ".index."):
		case path.Ext(name) == ".json", path.Ext(name) == ".jinja",
			!hasTokenizerJSON && (name == "tokenizer.model" || name == "merges.txt"):
			settings = append(settings, name)
		}
	}
	for _, lead := range safetensors.LeadFiles() {
		if slices.Contains(names, lead) {
			return settings, lead, nil
		}
	}
	return nil, "", fmt.Errorf("it has neither %s", strings.Join(safetensors.LeadFiles(), " nor "))
}
