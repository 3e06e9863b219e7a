package compare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/eval/internal/shards"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
)

// Run is the folder of a run that has been scored.
type Run struct {
	Name   string // of its row; if empty, what sets it apart from the other runs
	Dir    string
	Record eval.Record
	Result eval.Result

	benchmark *eval.Benchmark
	// predictions has one for each verdict, without its mask and evidence. A missing one is empty.
	predictions []eval.Prediction
}

// Open reads a run's folder.
func Open(ctx context.Context, dir string) (*Run, error) {
	r := &Run{Dir: filepath.Clean(dir)}
	if err := r.readRecord(); err != nil {
		return nil, err
	}
	if err := r.readResult(); err != nil {
		return nil, err
	}
	places := make(map[string]int, len(r.Result.Verdicts))
	for i, v := range r.Result.Verdicts {
		places[v.ID] = i
	}
	r.predictions = make([]eval.Prediction, len(r.Result.Verdicts))
	err := shards.Each(ctx, r.Dir, func(p eval.Prediction) {
		if i, known := places[p.ID]; known {
			p.Mask, p.Evidence = nil, nil
			r.predictions[i] = p
		}
	})
	if err != nil {
		return nil, err
	}
	return r, r.checkScoreIsCurrent()
}

func (r *Run) readRecord() (err error) {
	if info, err := os.Stat(r.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; name one that fovea eval run wrote", r.Dir)
	}
	path := filepath.Join(r.Dir, eval.RecordFile)
	switch err := jsonfile.Read(path, &r.Record); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s has no %s, so fovea eval run did not write it", r.Dir, eval.RecordFile)
	case err != nil:
		return err
	case r.Record.Version != eval.RecordVersion:
		return fmt.Errorf("%s has format version %d, and this build reads %d", path, r.Record.Version, eval.RecordVersion)
	}
	if r.benchmark, err = eval.Find(r.Record.Benchmark); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// rescoring is how a run gets its score.
const rescoring = "run its command again, with the labels or the judge that it needs"

func (r *Run) readResult() error {
	path := filepath.Join(r.Dir, eval.ScoreFile)
	switch err := jsonfile.Read(path, &r.Result); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s has no %s, so it is unfinished or was not scored; %s", r.Dir, eval.ScoreFile, rescoring)
	case err != nil:
		return err
	case len(r.Result.Verdicts) == 0:
		return fmt.Errorf("%s has no verdicts, which fovea eval score --json gives only with --verdicts", path)
	}
	return nil
}

// checkScoreIsCurrent refuses a folder that has lost or gained predictions since it was scored.
func (r *Run) checkScoreIsCurrent() error {
	scored, found := len(r.predictions)-len(r.Result.Missing), 0
	for _, p := range r.predictions {
		if p.ID != "" {
			found++
		}
	}
	if found != scored {
		return fmt.Errorf("%s: %s is of %d answers, but %s hold %d; %s", r.Dir, eval.ScoreFile, scored, eval.PredictionFiles, found, rescoring)
	}
	return nil
}

// sameQuestions reports whether two runs can be paired.
func (r *Run) sameQuestions(other *Run) bool {
	return r.benchmark == other.benchmark && r.Record.Questions == other.Record.Questions &&
		slices.EqualFunc(r.Result.Verdicts, other.Result.Verdicts, func(a, b eval.Verdict) bool { return a.ID == b.ID })
}
