package train

import (
	"bytes"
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
)

var checkpointName = regexp.MustCompile(`^step-\d{9}$`)

// state is how far a run has come. Data order and dropout follow from the seed and the step.
type state struct {
	Step      int     `json:"step"`
	Samples   int     `json:"samples"`
	Updates   int     `json:"updates"`    // steps that changed the weights
	Failures  int     `json:"failures"`   // steps in a row that were not finite
	LossScale float64 `json:"loss_scale"` // above 1 only in float16, whose small gradients would vanish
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

// saveCheckpoint writes a checkpoint, and only then removes old ones.
func (t *trainer) saveCheckpoint() error {
	dir := filepath.Join(t.run.path(checkpointsDir), fmt.Sprintf("step-%09d", t.state.Step))
	err := staging.WriteDir(dir, func(tmp string) error {
		if err := t.writeAdapter(tmp); err != nil {
			return err
		}
		moments, err := t.store(t.optimizer.moments())
		if err != nil {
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
	if err != nil {
		return err
	}
	t.savedStep = t.state.Step
	for all := t.run.checkpoints(); err == nil && len(all) > keptCheckpoints; all = all[1:] {
		err = os.RemoveAll(all[0])
	}
	return err
}

// restoreCheckpoint reads the optimizer and the state. The weights come from the checkpoint as an adapter.
func (t *trainer) restoreCheckpoint(dir string) error {
	path := filepath.Join(dir, optimizerFile)
	file, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.Unmarshal([]byte(file.Metadata()["state"]), &t.state); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	saved := map[string]tensor.Stored{}
	for _, name := range file.Names() {
		saved[name], _ = file.Get(name)
	}
	return t.model.Device.Run(func() { t.optimizer.restoreMoments(saved) })
}

// writeAdapter is the one path by which trained weights are saved.
func (t *trainer) writeAdapter(dir string) (err error) {
	saved := *t.description
	if saved.Weights, err = t.store(t.optimizer.weights); err != nil {
		return err
	}
	return saved.Write(dir)
}

func (t *trainer) store(tensors map[string]tensor.Tensor) (map[string]tensor.Stored, error) {
	stored := map[string]tensor.Stored{}
	return stored, t.model.Device.Run(func() {
		for name, value := range tensors {
			stored[name] = value.Store()
		}
	})
}
