package run

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/problems"
)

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
	return jsonfile.Write(filepath.Join(f.dir, eval.RecordFile), record)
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
