package train

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// runFormatVersion is the version of the run folders that this build writes.
const runFormatVersion = 1

// The contents of a run's folder.
const (
	lockFile       = ".lock"
	identityFile   = "run.yaml"
	configFile     = "config.yaml"
	metricsFile    = "metrics.jsonl"
	validationFile = "validation.jsonl"
	planFile       = "plan.json"
	checkpointsDir = "checkpoints"
	adapterDir     = "adapter"
)

// identity is what must be equal for a command to resume a run.
type identity struct {
	Version int    `yaml:"format_version"`
	Base    string `yaml:"base_fingerprint"`
	SAM     string `yaml:"sam_fingerprint"`
	Data    string `yaml:"data_digest"`
	Rows    int    `yaml:"data_rows"`
	Recipe  `yaml:",inline"`
}

// A runDir is a run's folder. The first rank locks it against other runs, and alone writes it.
type runDir struct {
	dir  string
	lock *flock.Flock
}

// openRunDir claims a folder for a run. It refuses one that holds other files, or the work of another run.
func openRunDir(config Config, id identity) (*runDir, error) {
	r := &runDir{dir: config.Out}
	entries, _ := os.ReadDir(r.dir)
	if len(entries) > 0 && !r.has(lockFile) && !r.has(identityFile) {
		return nil, fmt.Errorf("%s holds files and is not a run: choose another folder", r.dir)
	}
	if err := os.MkdirAll(r.dir, 0o777); err != nil {
		return nil, err
	}
	r.lock = flock.New(r.path(lockFile))
	if locked, err := r.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another process is training in %s", r.dir)
	}
	err := r.checkSameRun(id)
	if err == nil && !r.has(adapterDir) {
		err = errors.Join(r.writeYAML(identityFile, id), r.writeYAML(configFile, config))
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *runDir) close() {
	if r.lock != nil {
		_ = r.lock.Unlock()
	}
}

func (r *runDir) path(name string) string { return filepath.Join(r.dir, name) }

func (r *runDir) has(name string) bool {
	_, err := os.Stat(r.path(name))
	return err == nil
}

func (r *runDir) writeYAML(name string, value any) error {
	data, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	return renameio.WriteFile(r.path(name), data, 0o666)
}

func (r *runDir) hasSaved() bool { return r.has(adapterDir) || len(r.checkpoints()) > 0 }

// checkSameRun names each difference from the run in the folder, unless that run has saved nothing.
func (r *runDir) checkSameRun(id identity) error {
	if !r.hasSaved() {
		return nil
	}
	saved, err := os.ReadFile(r.path(identityFile))
	if err != nil {
		return err
	}
	current, err := yaml.Marshal(id)
	if err != nil {
		return err
	}
	changed, err := differences(saved, current)
	if err != nil {
		return fmt.Errorf("%s: %w", r.path(identityFile), err)
	}
	return problems.Report(r.dir+" holds a different run, so choose another folder or restore its settings", changed)
}

// record appends a line to a JSON Lines file, and returns it.
func (r *runDir) record(name string, value any) ([]byte, error) {
	line, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(append(line, '\n'))
	return line, errors.Join(err, file.Close())
}

// validations returns those that are recorded.
func (r *runDir) validations() (all []Validation) {
	data, _ := os.ReadFile(r.path(validationFile))
	for line := range bytes.Lines(data) {
		if v := (Validation{}); json.Unmarshal(line, &v) == nil {
			all = append(all, v)
		}
	}
	return all
}

// rewind drops what a stopped run left after a step: half-written folders, and lines for steps that will be run again.
// That step's validation is run again too.
func (r *runDir) rewind(step int) error {
	if err := errors.Join(staging.Sweep(r.dir), staging.Sweep(r.path(checkpointsDir))); err != nil {
		return err
	}
	for name, step := range map[string]int{metricsFile: step, validationFile: step - 1} {
		data, err := os.ReadFile(r.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		kept := 0
		for line := range bytes.Lines(data) {
			var entry struct {
				Step int `json:"step"`
			}
			if json.Unmarshal(line, &entry) != nil || entry.Step > step || !bytes.HasSuffix(line, []byte("\n")) {
				break
			}
			kept += len(line)
		}
		if err := os.Truncate(r.path(name), int64(kept)); err != nil {
			return err
		}
	}
	return nil
}
