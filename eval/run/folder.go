package run

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/eval/internal/shards"
)

// A folder is a run's, as one shard has it. Each shard appends to a file of its own, which it locks.
type folder struct {
	dir     string
	lock    *flock.Flock
	writing sync.Mutex
	file    *os.File
	skipped *os.File // questions whose images could not be read, which the next try asks again
	failed  error
}

func claim(dir string, shard, count int) (*folder, error) {
	f, name := &folder{dir: dir}, "predictions.jsonl"
	if count > 1 {
		name = fmt.Sprintf("predictions-%d-of-%d.jsonl", shard, count)
	}
	entries, _ := os.ReadDir(dir)
	isRun := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == eval.RecordFile })
	for _, entry := range entries { // another shard may be just starting
		starting, _ := filepath.Match(eval.PredictionFiles, entry.Name())
		if info, err := entry.Info(); !isRun && err == nil && !strings.HasPrefix(entry.Name(), ".") && (!starting || info.Size() > 0) {
			return nil, fmt.Errorf("%s holds files and is not an evaluation run: choose another folder", dir)
		}
	}
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		f.file, err = os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	}
	if err != nil {
		return nil, err
	}
	f.lock = flock.New(f.file.Name())
	if locked, err := f.lock.TryLock(); !locked {
		f.file.Close()
		return nil, errors.Join(fmt.Errorf("another process is answering into %s", f.file.Name()), err)
	}
	if err := errors.Join(f.dropTornLine(), f.forgetSkipped(count)); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// dropTornLine cuts the file after its last line break.
func (f *folder) dropTornLine() error {
	var whole int64
	for lines := bufio.NewReader(f.file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return f.file.Truncate(whole)
		} else if err != nil {
			return err
		}
		whole += int64(len(line))
	}
}

const skippedEnding = "-skipped.jsonl"

func (f *folder) skippedPath() string {
	return strings.TrimSuffix(f.file.Name(), ".jsonl") + skippedEnding
}

// forgetSkipped has skipped questions asked again, but for those of this sharding's other shards.
func (f *folder) forgetSkipped(count int) error {
	names, err := fs.Glob(os.DirFS(f.dir), "predictions*"+skippedEnding)
	for _, name := range names {
		if path := filepath.Join(f.dir, name); path == f.skippedPath() || !strings.HasSuffix(name, fmt.Sprint("-of-", count, skippedEnding)) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

func (f *folder) close() (err error) {
	if f.skipped != nil {
		err = f.skipped.Close()
	}
	return errors.Join(err, f.file.Close(), f.lock.Close())
}

// answered returns the ids in every shard's file, however the run was sharded then.
func (f *folder) answered(ctx context.Context) (map[string]bool, error) {
	ids := map[string]bool{}
	return ids, shards.Each(ctx, f.dir, func(p eval.Prediction) { ids[p.ID] = true })
}

func (f *folder) add(prediction eval.Prediction, skipped bool) error {
	line, err := json.Marshal(prediction)
	if err != nil {
		return err
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if skipped && f.skipped == nil && f.failed == nil {
		f.skipped, f.failed = os.Create(f.skippedPath())
	}
	file := f.file
	if skipped {
		file = f.skipped
	}
	if f.failed == nil { // nothing may follow a line that was cut short
		_, f.failed = file.Write(append(line, '\n'))
	}
	return f.failed
}
