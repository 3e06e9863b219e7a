// Package train fine-tunes a vision-language model with LoRA, and writes a PEFT adapter.
//
// Each [Role] is a recipe of one trainer. It has one path, and that is the fast one.
// Rows on one image share that image's tokens as a prefix
// tree, trees are packed without padding, the frozen tower's features are cached, the head runs on
// supervised tokens only, and images are decoded while the device computes. None of that changes the gradient.
package train

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/staging"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/watch"
)

// Result is a finished run.
type Result struct {
	Adapter string // its folder; empty on every rank but the first
	// Validation is nil if there are no validation rows, or if the run had finished before.
	Validation *Validation
}

type trainer struct {
	Config
	log      io.Writer
	team     *team
	model    *model.Model
	corpus   corpus
	run      *runDir
	features *featureStore
	planner  planner
	plan     MemoryPlan

	watcher   *watch.Watcher
	unwatched bool // its failure has been noted

	description *adapter.Adapter // what is saved beside the weights
	variant     *model.Variant
	optimizer   *optimizer
	state       state
	finished    bool // before this call
	savedStep   int  // of the newest checkpoint
	updating    bool // the weights are between two steps, and must not be saved
}

// Run trains an adapter, with progress reports to log, which may be nil. All input is checked
// before the first step. If ctx ends, Run saves a checkpoint and returns; the same call then resumes.
//
// In a job of torchrun or Slurm, each rank calls Run with the same config, and they train together.
func Run(ctx context.Context, config Config, log io.Writer) (result Result, err error) {
	t := &trainer{Config: config, log: cmp.Or(log, io.Discard)}
	defer t.close()
	if err := t.open(ctx); err != nil {
		return Result{}, err
	}
	if t.team.leads() {
		result.Adapter = filepath.Join(config.Out, adapterDir)
	}
	if t.finished {
		fmt.Fprintf(t.log, "The run in %s has already finished.\n", config.Out)
		return result, nil
	}
	defer func() { t.stopWatching(err) }()
	if err = t.start(ctx); err == nil {
		err = t.train(ctx)
	}
	if err == nil {
		result.Validation, err = t.recordValidation(ctx)
	}
	if err == nil {
		err = t.team.lead(func() error { return staging.WriteDir(result.Adapter, t.writeAdapter) })
	}
	if err != nil {
		return Result{}, t.rescue(err)
	}
	return result, nil
}

// prepare checks the settings, the model and the first weights.
func (t *trainer) prepare(ctx context.Context) (err error) {
	if err := t.check(); err != nil {
		return err
	}
	if err := t.makePathsAbsolute(); err != nil {
		return err
	}
	if t.team, err = findTeam(t.Nproc); err != nil {
		return err
	}
	if !t.team.leads() {
		t.log = io.Discard
	}
	if t.model, err = model.Open(ctx, t.Model, t.log); err != nil {
		return err
	}
	m := t.model
	t.Model = m.Name
	t.SplitImages = t.SplitImages && m.Preprocessor.Split
	m.Preprocessor.Split = t.SplitImages
	if t.MaxLength > m.Decoder.Context {
		return fmt.Errorf("max_length is %d, and the model's context holds %d tokens", t.MaxLength, m.Decoder.Context)
	}
	device, err := t.team.ownDevice(t.Device)
	if err != nil {
		return err
	}
	if err := m.Place(device, t.DType); err != nil {
		return err
	}
	return t.chooseFirstWeights(ctx)
}

// open checks all the input, and then claims the run's folder.
func (t *trainer) open(ctx context.Context) error {
	if err := t.prepare(ctx); err != nil {
		return err
	}
	if t.Nproc > 1 && t.team.Size == 1 {
		return fmt.Errorf("nproc is %d, and only the command starts ranks: start this program with torchrun or Slurm", t.Nproc)
	}
	timeout := time.Duration(cmp.Or(t.RankTimeout, defaultRankTimeout) * float64(time.Second))
	if err := t.team.join(ctx, t.model.Device, timeout); err != nil {
		return err
	}
	id, err := t.identify(ctx)
	if err = t.team.agree(err); err != nil {
		return err
	}
	shared, _ := yaml.Marshal([]any{id, t.Out, t.model.DType, t.SaveEvery, t.ValidateEvery, t.MicroBatchTokens, t.MemoryGB, len(t.corpus.val)})
	if err := t.team.checkSame(new(sha256.Sum256(shared))[:]); err != nil {
		return err
	}
	t.run = &runDir{dir: t.Out}
	err = t.team.lead(func() error {
		run, err := openRunDir(t.Config, id)
		t.run = cmp.Or(run, t.run)
		return err
	})
	if err != nil {
		return err
	}
	finished := 0.0
	if t.run.has(adapterDir) {
		finished = 1
	}
	seen, err := t.team.poll(finished)
	t.finished = seen[0] == 1
	return err
}

// identify reads and checks the rows.
func (t *trainer) identify(ctx context.Context) (identity, error) {
	if err := t.corpus.read(ctx, t.Config, t.variant, t.log); err != nil {
		return identity{}, err
	}
	data, err := t.corpus.digest()
	return identity{runFormatVersion, t.model.Fingerprint(), t.samFingerprint(), data, len(t.corpus.train), t.Recipe}, err
}

// start plans the memory and loads the model and the optimizer, from the newest sound checkpoint if there is one.
func (t *trainer) start(ctx context.Context) error {
	checkpoint, err := t.findCheckpoint()
	if err != nil {
		return err
	}
	t.state.LossScale = 1
	if t.model.DType == tensor.Float16 {
		t.state.LossScale = 1024
	}
	var moments *safetensors.Set
	if checkpoint != "" {
		if t.state, moments, err = readState(checkpoint); err == nil {
			defer moments.Close()
			t.savedStep, err = t.state.Step, t.readWeights(ctx, checkpoint)
		}
		fmt.Fprintf(t.log, "Resuming after step %d.\n", t.state.Step)
	}
	if err := t.team.agree(err); err != nil {
		return err
	}
	if err := t.planMemory(); err != nil {
		return err
	}
	if err := t.team.agree(t.loadModel(ctx, moments)); err != nil {
		return err
	}
	return t.team.lead(func() error {
		if err := cmp.Or(t.run.rewind(t.state.Step), jsonfile.Write(t.run.path(planFile), t.plan)); err != nil {
			return err
		}
		t.startWatching()
		return nil
	})
}

// loadModel puts the weights and the optimizer on the device, and proves that the largest pass fits beside them.
func (t *trainer) loadModel(ctx context.Context, moments *safetensors.Set) error {
	m := t.model
	if err := m.Load(tensor.Training); err != nil {
		return err
	}
	err := m.Device.Run(func() {
		if t.optimizer = newOptimizer(m.Device, t.team, t.Recipe, t.description.Weights); moments != nil {
			t.optimizer.restoreMoments(moments)
		}
	})
	if err != nil {
		return err
	}
	t.variant.Attach(t.optimizer.weights)
	t.description.Weights, t.description.Config.Dropout = nil, t.Dropout
	m.Stamp(t.description, string(t.Role))
	t.features = openFeatures(t.variant, slices.Concat(t.corpus.train, t.corpus.val), t.FeatureCacheGB, t.team.LocalSize, t.log)
	return t.tryLargest(ctx)
}

// rescue saves the steps that a run made before it was stopped by cause.
func (t *trainer) rescue(cause error) error {
	if t.state.Step <= t.savedStep || t.state.Updates == 0 || t.updating || errors.Is(cause, errDiverged) || !t.team.canSave(cause) {
		return cause
	}
	if err := t.saveCheckpoint(); err != nil {
		return fmt.Errorf("%w, and no checkpoint could be saved: %w", cause, err)
	}
	fmt.Fprintf(t.log, "Saved step %d. Run the same command to resume.\n", t.state.Step)
	return cause
}

func (t *trainer) close() {
	t.corpus.spool.close()
	t.team.close()
	if t.run != nil {
		t.run.close()
	}
	if t.model != nil {
		t.model.Close()
	}
}
