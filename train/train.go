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
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/staging"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Result is a finished run.
type Result struct {
	Adapter string // its folder
	// Validation is nil if there are no validation rows, or if the run had finished before.
	Validation *Validation
}

type trainer struct {
	Config
	log      io.Writer
	model    *model.Model
	corpus   corpus
	run      *runDir
	features *featureStore

	description *adapter.Adapter // what is saved beside the weights
	variant     *model.Variant
	optimizer   *optimizer
	state       state
	savedStep   int  // of the newest checkpoint
	updating    bool // the weights are between two steps, and must not be saved
}

// Run trains an adapter, with progress reports to log, which may be nil. All input is checked
// before the first step. If ctx ends, Run saves a checkpoint and returns; the same call then resumes.
func Run(ctx context.Context, config Config, log io.Writer) (Result, error) {
	t := &trainer{Config: config, log: cmp.Or(log, io.Discard)}
	defer t.close()
	if err := t.open(ctx); err != nil {
		return Result{}, err
	}
	result := Result{Adapter: filepath.Join(config.Out, adapterDir)}
	if t.run.has(adapterDir) {
		fmt.Fprintf(t.log, "The run in %s has already finished.\n", config.Out)
		return result, nil
	}
	err := t.start(ctx)
	if err == nil {
		err = t.train(ctx)
	}
	if err == nil {
		result.Validation, err = t.recordValidation(ctx)
	}
	if err != nil {
		return Result{}, t.rescue(err)
	}
	return result, staging.WriteDir(result.Adapter, t.writeAdapter)
}

// prepare checks the settings, the model and the first weights.
func (t *trainer) prepare(ctx context.Context) (err error) {
	if err := t.check(); err != nil {
		return err
	}
	if err := t.makePathsAbsolute(); err != nil {
		return err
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
	if err := m.Place(t.Device, t.DType); err != nil {
		return err
	}
	return t.chooseFirstWeights(ctx)
}

// open checks all the input, and then claims the run's folder.
func (t *trainer) open(ctx context.Context) error {
	if err := t.prepare(ctx); err != nil {
		return err
	}
	if err := t.corpus.read(ctx, t.Config, t.variant, t.log); err != nil {
		return err
	}
	data, err := t.corpus.digest()
	if err != nil {
		return err
	}
	t.run, err = openRunDir(t.Config, identity{runFormatVersion, t.model.Fingerprint(), t.samFingerprint(), data, t.Recipe})
	return err
}

// start loads the model and the optimizer, from the newest sound checkpoint if there is one.
func (t *trainer) start(ctx context.Context) error {
	m := t.model
	checkpoint, err := t.run.newestSoundCheckpoint(t.log)
	if err != nil {
		return err
	}
	if checkpoint != "" {
		if err := t.readWeights(ctx, checkpoint); err != nil {
			return err
		}
	}
	if err := m.Load(tensor.Training); err != nil {
		return err
	}
	err = m.Device.Run(func() { t.optimizer = newOptimizer(m.Device, t.Recipe, t.description.Weights) })
	if err != nil {
		return err
	}
	t.variant.Attach(t.optimizer.weights)
	t.description.Weights, t.description.Config.Dropout = nil, t.Dropout
	m.Stamp(t.description, string(t.Role))
	t.features = openFeatures(t.variant, slices.Concat(t.corpus.train, t.corpus.val), t.FeatureCacheGB, t.log)

	t.state.LossScale = 1
	if m.DType == tensor.Float16 {
		t.state.LossScale = 1024
	}
	if checkpoint != "" {
		if err := t.restoreCheckpoint(checkpoint); err != nil {
			return err
		}
		t.savedStep = t.state.Step
		fmt.Fprintf(t.log, "Resuming after step %d.\n", t.state.Step)
	}
	return t.run.rewind(t.state.Step)
}

// rescue saves the steps that a run made before it was stopped by cause.
func (t *trainer) rescue(cause error) error {
	if t.state.Step <= t.savedStep || t.state.Updates == 0 || t.updating || errors.Is(cause, errDiverged) {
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
	if t.run != nil {
		t.run.close()
	}
	if t.model != nil {
		t.model.Close()
	}
}
