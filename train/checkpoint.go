package train

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/staging"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A checkpoint is an adapter's folder with two more files.
const (
	optimizerFile   = "optimizer.safetensors" // the moments, with the state in its header
	checksumsFile   = "checksums.txt"         // of the weights and the moments
	keptCheckpoints = 2
	bestDir         = "best" // beside the checkpoints: the adapter with the lowest validation loss
)

var checkpointName = regexp.MustCompile(`^step-\d{9}$`)

// state is how far a run has come. Data order and dropout follow from the seed and the step.
type state struct {
	Step      int     `json:"step"`
	Samples   int     `json:"samples"`
	Updates   int     `json:"updates"`    // steps that changed the weights
	Failures  int     `json:"failures"`   // steps in a row that were not finite
	LossScale float64 `json:"loss_scale"` // above 1 only in float16, whose small gradients would vanish
	// MicroBatchTokens decides the rounding and the dropout, so a resumed run keeps it.
	MicroBatchTokens int `json:"micro_batch_tokens,omitempty"`
}

// checkpoints returns the run's checkpoints, oldest first.
func (r *runDir) checkpoints() []string {
	entries, _ := os.ReadDir(r.path(checkpointsDir))
	var dirs []string
	for _, entry := range entries {
		if checkpointName.MatchString(entry.Name()) {
			dirs = append(dirs, filepath.Join(r.path(checkpointsDir), entry.Name()))
		}
	}
	return dirs
}

// newestSoundCheckpoint returns the checkpoint to resume from, or "" if there is none.
// Damaged ones after it are renamed, so that they never push it out.
func (r *runDir) newestSoundCheckpoint(log io.Writer) (string, error) {
	all := r.checkpoints()
	for i, dir := range slices.Backward(all) {
		recorded, recordedErr := os.ReadFile(filepath.Join(dir, checksumsFile))
		if actual, err := checksums(dir); err != nil || recordedErr != nil || !bytes.Equal(actual, recorded) {
			continue
		}
		for _, damaged := range all[i+1:] {
			fmt.Fprintf(log, "%s is damaged, and is set aside.\n", damaged)
			if err := os.Rename(damaged, damaged+".damaged-"+rand.Text()[:4]); err != nil {
				return "", err
			}
		}
		return dir, nil
	}
	return "", problems.Report("every checkpoint is damaged; remove them to start again", all)
}

// checksums lists the CRC-32 of each of a checkpoint's weight files.
func checksums(dir string) ([]byte, error) {
	var list []byte
	for _, name := range []string{adapter.WeightsFile, adapter.OwnWeightsFile, optimizerFile} {
		sum, err := hashFile(filepath.Join(dir, name), crc32.NewIEEE())
		if err == nil {
			list = fmt.Appendf(list, "%x %s\n", sum, name)
		} else if name != adapter.OwnWeightsFile || !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return list, nil
}

func hashFile(path string, sum hash.Hash) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_, err = io.Copy(sum, file)
	return sum.Sum(nil), err
}

func (r *runDir) checkpointAt(step int) string {
	return filepath.Join(r.path(checkpointsDir), fmt.Sprintf("step-%09d", step))
}

// saveCheckpoint has the ranks put their moments together, and the first write them.
func (t *trainer) saveCheckpoint() error {
	var moments map[string]tensor.Stored
	err := t.team.agree(t.model.Device.Run(func() { t.model.Device.Scope(func() { moments = t.optimizer.storeMoments() }) }))
	if err == nil {
		err = t.team.lead(func() error { return t.writeCheckpoint(moments) })
	}
	if err == nil {
		t.savedStep = t.state.Step
	}
	return err
}

// writeCheckpoint removes old checkpoints only once the new one is on disk.
func (t *trainer) writeCheckpoint(moments map[string]tensor.Stored) error {
	err := staging.WriteDir(t.run.checkpointAt(t.state.Step), func(tmp string) error {
		if err := t.writeAdapter(tmp); err != nil {
			return err
		}
		header, err := json.Marshal(t.state)
		if err != nil {
			return err
		}
		err = safetensors.WriteFile(filepath.Join(tmp, optimizerFile), moments, map[string]string{"state": string(header)})
		if err != nil {
			return err
		}
		sums, err := checksums(tmp)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(tmp, checksumsFile), sums, 0o666)
	})
	for all := t.run.checkpoints(); err == nil && len(all) > cmp.Or(t.KeepCheckpoints, keptCheckpoints); all = all[1:] {
		err = os.RemoveAll(all[0])
	}
	return err
}

// findCheckpoint has the first rank choose the checkpoint to resume from, and returns it, or "".
func (t *trainer) findCheckpoint() (string, error) {
	step := 0
	err := t.team.lead(func() error {
		dir, err := t.run.newestSoundCheckpoint(t.log)
		if dir != "" {
			_, err = fmt.Sscanf(filepath.Base(dir), "step-%d", &step)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	steps, err := t.team.poll(float64(step))
	if err != nil || steps[0] == 0 {
		return "", err
	}
	return t.run.checkpointAt(int(steps[0])), nil
}

// readState returns a checkpoint's state, and its moments for as long as the file is open.
func readState(dir string) (s state, moments *safetensors.Set, err error) {
	path := filepath.Join(dir, optimizerFile)
	if moments, err = safetensors.Open(path); err != nil {
		return s, nil, err
	}
	if err := json.Unmarshal([]byte(moments.Metadata()["state"]), &s); err != nil {
		moments.Close()
		return s, nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, moments, nil
}

// writeAdapter is the one path by which trained weights are saved.
func (t *trainer) writeAdapter(dir string) error {
	saved := *t.description
	saved.Weights = map[string]tensor.Stored{}
	err := t.model.Device.Run(func() {
		for name, value := range t.optimizer.weights {
			saved.Weights[name] = value.Store()
		}
	})
	if err != nil {
		return err
	}
	return saved.Write(dir)
}
