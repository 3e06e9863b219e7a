package hub

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gofrs/flock"

	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/safetensors"
)

const lockPollInterval = 100 * time.Millisecond

// download fills the snapshot of one commit.
type download struct {
	client *client
	cache  repoCache
	repo   string
	commit string
}

// snapshot fetches what a model needs, given the names of all its repository's files. The weights
// come last, so that a snapshot that has them has the rest.
func (d download) snapshot(ctx context.Context, available []string, out io.Writer) error {
	settings, lead, err := chooseFiles(available)
	if err != nil {
		return err
	}
	sharded := safetensors.IsIndex(lead)
	if sharded {
		settings = append(settings, lead)
	}
	if err := d.files(ctx, settings, nil); err != nil || d.client.settingsOnly {
		return err
	}
	weights := []string{lead}
	if sharded {
		if weights, err = safetensors.WeightFiles(d.cache.snapshot(d.commit)); err != nil {
			return err
		}
	}
	if err := d.files(ctx, weights, out); err != nil {
		return err
	}
	d.cache.markComplete(d.commit, append(settings, weights...))
	return nil
}

// files fetches those of names that the snapshot lacks, under one progress bar.
func (d download) files(ctx context.Context, names []string, out io.Writer) error {
	var files []remoteFile
	var total int64
	for _, name := range d.cache.missing(d.commit, names) {
		var file remoteFile
		err := d.client.retry(ctx, func() (err error) {
			file, err = d.client.describe(ctx, model{repo: d.repo, revision: d.commit}, name)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		files = append(files, file)
		total += file.size
	}
	if len(files) == 0 {
		return nil
	}

	bar := progress.NewBytes(out, "Downloading", total)
	defer bar.Close()
	for _, file := range files {
		if err := d.file(ctx, file, bar); err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	return nil
}

func (d download) file(ctx context.Context, file remoteFile, bar *progress.Bar) error {
	lock, err := d.lock(ctx, file, bar)
	if err != nil {
		return err
	}
	defer lock.Close()

	bar.Describe(d.repo + "/" + file.name)
	if blob := d.cache.blob(file.etag); exists(blob) {
		bar.Skip(file.size)
	} else if err := d.client.fetchBlob(ctx, file, blob, bar); err != nil {
		return err
	}
	return d.cache.link(d.commit, file.name, file.etag)
}

// lock waits until no other process, ours or Python's, is downloading the file.
func (d download) lock(ctx context.Context, file remoteFile, bar *progress.Bar) (*flock.Flock, error) {
	lock := flock.New(d.cache.lock(file.etag), flock.SetPermissions(0o666))
	if err := makeParent(lock.Path()); err != nil {
		return nil, err
	}
	for {
		if held, err := lock.TryLock(); held || err != nil {
			return lock, err
		}
		bar.Describe("waiting for another process to download " + file.name)
		if err := sleep(ctx, lockPollInterval); err != nil {
			return nil, err
		}
	}
}
