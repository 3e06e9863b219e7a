package dataset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/fovea-vlm/fovea/internal/journal"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// A resumption is a job's claim on its folder, and the image checks that earlier attempts at it made.
// It is nil where there is no cache folder to keep them in.
type resumption struct {
	checks    *journal.Journal
	lock      *flock.Flock
	path, out string
}

func resume(out string) (*resumption, error) {
	out, err := filepath.Abs(out)
	if err != nil {
		return nil, err
	}
	r := &resumption{out: out}
	if r.path, err = journal.Cached(fmt.Sprintf("build-%.8x", journal.Key(out))); err == nil {
		r.checks, err = journal.Open(r.path)
	}
	if err != nil {
		return nil, nil //nolint:nilerr // the job works without, from the start
	}
	r.lock = flock.New(r.path)
	if locked, err := r.lock.TryLock(); !locked && err == nil {
		r.checks.Close()
		return nil, fmt.Errorf("another process is writing %s", out)
	}
	return r, nil
}

func (r *resumption) recall(key digest) ([]byte, bool) {
	if r == nil {
		return nil, false
	}
	return r.checks.Get(key)
}

func (r *resumption) keep(key digest, value []byte) {
	if r != nil {
		_ = r.checks.Put(key, value) // a check that is not kept is made again
	}
}

// finish removes what this and earlier attempts left.
func (r *resumption) finish() error {
	if r == nil {
		return nil
	}
	return errors.Join(staging.SweepBeside(r.out), os.RemoveAll(r.path))
}

func (r *resumption) close() {
	if r == nil {
		return
	}
	if info, err := os.Stat(r.path); err == nil && info.Size() == 0 {
		os.Remove(r.path)
	}
	r.checks.Close()
	r.lock.Close()
}
