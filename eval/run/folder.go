package run

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/problems"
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

func claim(dir string, shard, shards int) (*folder, error) {
	f, name := &folder{dir: dir}, "predictions.jsonl"
	if shards > 1 {
		name = fmt.Sprintf("predictions-%d-of-%d.jsonl", shard, shards)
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
	// A kill may have torn the last line.
	whole, err := eachLine(f.file, func([]byte) error { return nil })
	if err = errors.Join(err, f.file.Truncate(whole), os.RemoveAll(f.skippedPath())); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) skippedPath() string {
	return strings.TrimSuffix(f.file.Name(), ".jsonl") + "-skipped.jsonl"
}

func (f *folder) close() (err error) {
	if f.skipped != nil {
		err = f.skipped.Close()
	}
	return errors.Join(err, f.file.Close(), f.lock.Close())
}

// eachLine visits the lines that end in a line break, and returns their length.
func eachLine(file io.Reader, visit func(line []byte) error) (length int64, err error) {
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return length, nil
		}
		if err == nil {
			err = visit(line)
		}
		if err != nil {
			return length, err
		}
		length += int64(len(line))
	}
}

// answered returns the ids in every shard's file, however the run was sharded then.
func (f *folder) answered() (map[string]bool, error) {
	ids := map[string]bool{}
	names, err := fs.Glob(os.DirFS(f.dir), eval.PredictionFiles)
	for _, name := range names {
		file, err := os.Open(filepath.Join(f.dir, name))
		if err != nil {
			return nil, err
		}
		number := 0
		_, err = eachLine(file, func(line []byte) error {
			var prediction struct{ ID string }
			if number++; len(strings.TrimSpace(string(line))) == 0 {
				return nil
			}
			err := json.Unmarshal(line, &prediction)
			ids[prediction.ID] = true
			return err
		})
		if file.Close(); err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", file.Name(), number, err)
		}
	}
	return ids, err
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

func (f *folder) write(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(f.dir, name), append(data, '\n'), 0o666)
}

// describe writes the run's record. It refuses, with the differences named, if the folder has another run's answers.
func (f *folder) describe(record eval.Record) error {
	turn := flock.New(filepath.Join(f.dir, ".lock")) // shards may start together
	if err := turn.Lock(); err != nil {
		return err
	}
	defer turn.Close()
	var earlier eval.Record
	err := jsonfile.Read(filepath.Join(f.dir, eval.RecordFile), &earlier)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && !f.isUntouched() {
		if err := problems.Report(f.dir+" holds a different run, so choose another folder", differences(earlier, record)); err != nil {
			return err
		}
	}
	return f.write(eval.RecordFile, record)
}

// isUntouched reports whether this shard has no answers, and no other has started.
func (f *folder) isUntouched() bool {
	names, _ := fs.Glob(os.DirFS(f.dir), eval.PredictionFiles)
	own, err := f.file.Stat()
	return len(names) == 1 && err == nil && own.Size() == 0
}

// differences leaves out the paths, since files may move.
func differences(was, is eval.Record) (changed []string) {
	compare := func(what string, was, is any) {
		if was != is {
			changed = append(changed, fmt.Sprintf("%s was %q, and is now %q", what, fmt.Sprint(was), fmt.Sprint(is)))
		}
	}
	compare("the format version", was.Version, is.Version)
	compare("the benchmark", was.Benchmark, is.Benchmark)
	compare("the digest of the questions", was.Questions, is.Questions)
	compare("the method", was.Method, is.Method)
	compare("the digest of the model, its precision and its adapters", was.Weights, is.Weights)
	for _, id := range slices.Sorted(maps.Keys(was.Pictures)) {
		if now, read := is.Pictures[id]; read {
			compare("the digest of question "+id+"'s image", was.Pictures[id], now)
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(was.Settings)), maps.Keys(is.Settings))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		compare("--"+name, was.Settings[name], is.Settings[name])
	}
	return changed
}

// samplePictures tells one folder of images from another with the same names, without reading them all.
func samplePictures(questions []eval.Question) map[string]string {
	const samples = 8
	digests := map[string]string{}
	for part := range slices.Chunk(questions, len(questions)/samples+1) {
		if q := part[0]; len(q.Images) > 0 {
			if data, err := q.Images[0].Read(); err == nil {
				digests[q.ID] = hex.EncodeToString(new(sha256.Sum256(data))[:8])
			}
		}
	}
	return digests
}

func digest(questions []eval.Question) string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	for _, q := range questions {
		_ = encoder.Encode([]any{q.ID, q.Messages})
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}
