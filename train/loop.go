package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/watch"
)

// maxFailures is the number of steps in a row that may be skipped as not finite before the run stops.
const maxFailures = 3

// errDiverged ends a run that resuming cannot help, and whose weights are not worth saving.
var errDiverged = errors.New("training has diverged; start again with a lower lr, or in bfloat16 or float32")

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// metrics is a line of metrics.jsonl.
type metrics struct {
	Step     int      `json:"step"`
	Loss     *float64 `json:"loss"`                // per supervised token, plus MaskLoss; null if the step was skipped
	MaskLoss float64  `json:"mask_loss,omitempty"` // per mask
	Samples  int      `json:"samples"`
	GradNorm *float64 `json:"grad_norm"` // before clipping
	LR       float64  `json:"lr"`
	Tokens   int      `json:"tokens"` // that the decoder ran on in this step, after sharing
	Seconds  float64  `json:"seconds"`
	MemoryGB float64  `json:"memory_gb"` // the first rank's peak so far
	Time     int64    `json:"time"`      // in Unix seconds
}

// train runs the remaining steps.
func (t *trainer) train(ctx context.Context) error {
	if err := t.validateIfDue(ctx); err != nil { // a resumed run may have stopped before it
		return err
	}
	steps, _ := t.totals(len(t.corpus.train))
	trained := fmt.Sprintf("a %s adapter of rank %d", t.Role, t.Rank)
	if t.Role == Align {
		trained = "an align adapter"
	}
	fmt.Fprintf(t.log, "Training %s on %d rows: %d steps of %d samples, on %s.\nMemory plan: %v.\n",
		trained, len(t.corpus.train), steps, t.BatchSize, t.devices(), t.plan)
	bar := progress.New(t.log, "Training", int64(steps))
	defer bar.Close()
	bar.Skip(int64(t.state.Step))

	began, tokens := time.Now(), 0
	var recent averages
	for p, err := range t.load(t.batches(t.corpus.train, t.state.Step), t.share()) {
		if err = t.onDevice(ctx, err, func() { t.accumulate(p, count(p.batch), t.state.LossScale) }); err == nil {
			if tokens += len(p.input.IDs); !p.endsBatch {
				continue
			}
		}
		if err := t.team.agree(err); err != nil {
			return err
		}

		line, err := t.step(p.batch, tokens, steps)
		if err != nil {
			return err
		}
		line.Seconds, line.Time = time.Since(began).Seconds(), time.Now().Unix()
		bar.Describe(recent.add(line, len(p.batch)))
		bar.Add(1)
		if err := t.afterStep(ctx, line); err != nil {
			return err
		}
		began, tokens = time.Now(), 0
	}
	if t.state.Updates == 0 || t.state.Failures > 0 {
		return fmt.Errorf("the run ended on a skipped step: %w", errDiverged)
	}
	return nil
}

func (t *trainer) share() share { return share{t.team.Rank, t.team.Size} }

func (t *trainer) devices() string {
	if t.team.Size == 1 {
		return fmt.Sprintf("%v in %v", t.model.Device, t.model.DType)
	}
	return fmt.Sprintf("%d ranks, the first on %v, in %v", t.team.Size, t.model.Device, t.model.DType)
}

// onDevice runs a job on a pack and frees its tensors, unless loading the pack failed or ctx has ended.
func (t *trainer) onDevice(ctx context.Context, loadErr error, job func()) error {
	if err := cmp.Or(loadErr, ctx.Err()); err != nil {
		return err
	}
	return t.model.Device.Run(func() { t.model.Device.Scope(job) })
}

// step turns a batch's gradients into an update, unless they or its summed loss are not finite.
func (t *trainer) step(batch []*sample, tokens, steps int) (metrics, error) {
	d, s := t.model.Device, &t.state
	factor := t.rateFactor(s.Step+1, steps)
	line := metrics{Step: s.Step + 1, Samples: s.Samples + len(batch), LR: t.LR * factor}
	var loss, norm float64
	err := d.Run(func() {
		d.Scope(func() {
			counted, sums := count(batch), t.optimizer.gather(tokens)
			maskLoss := sums.maskLoss / max(counted.masks, 1)
			loss, norm = sums.textLoss/counted.targets+maskLoss, sums.gradientNorm/s.LossScale
			if finite(loss) && finite(norm) {
				t.updating = true
				t.optimizer.update(s.Updates+1, factor, norm, s.LossScale)
				line.Loss, line.MaskLoss, line.GradNorm = &loss, maskLoss, &norm
			}
			t.optimizer.clearGradients()
			line.Tokens, line.MemoryGB = int(sums.tokens), float64(d.PeakMemory())/gigabyte
		})
	})
	switch {
	case err != nil:
		return line, err
	case line.Loss != nil:
		s.Updates, s.Failures, t.updating = s.Updates+1, 0, false
	case finite(loss) && s.LossScale > 1:
		s.LossScale /= 2
		fmt.Fprintf(t.log, "Step %d overflowed float16 and is skipped. The loss scale is now %v.\n", line.Step, s.LossScale)
	default:
		report := problems.Report(fmt.Sprintf("step %d has a loss or gradient that is not finite, on", line.Step), batch)
		if s.Failures+1 >= maxFailures {
			return line, fmt.Errorf("%w\nThat makes %d in a row: %w", report, maxFailures, errDiverged)
		}
		s.Failures++
		fmt.Fprintf(t.log, "%v\nIt is skipped.\n", report)
	}
	s.Step, s.Samples = line.Step, line.Samples
	return line, nil
}

// afterStep records a step, and saves and validates when that is due.
func (t *trainer) afterStep(ctx context.Context, line metrics) error {
	err := t.team.lead(func() error {
		written, err := t.run.record(metricsFile, line)
		if err == nil {
			t.watch(func(w *watch.Watcher) error { return w.Step(written) })
		}
		return err
	})
	if err != nil {
		return err
	}
	if t.SaveEvery > 0 && line.Step%t.SaveEvery == 0 && t.state.Failures == 0 {
		if err := t.saveCheckpoint(); err != nil {
			return err
		}
	}
	return t.validateIfDue(ctx)
}

// validateIfDue leaves the validation after the last step to [Run].
func (t *trainer) validateIfDue(ctx context.Context) error {
	step := t.state.Step
	if steps, _ := t.totals(len(t.corpus.train)); t.ValidateEvery == 0 || step%t.ValidateEvery != 0 || step == 0 || step == steps {
		return nil
	}
	v, err := t.recordValidation(ctx)
	if err == nil && v != nil {
		fmt.Fprintf(t.log, "Step %d, %v\n", step, v)
	}
	return err
}

// averages smooth the loss and the speed that the progress bar shows.
type averages struct{ loss, losses, samples, seconds float64 }

func (a *averages) add(line metrics, samples int) string {
	const decay = 0.8
	if line.Loss != nil {
		a.loss, a.losses = a.loss*decay+*line.Loss, a.losses*decay+1
	}
	a.samples, a.seconds = a.samples*decay+float64(samples), a.seconds*decay+line.Seconds
	return fmt.Sprintf("loss %.4f, %.1f samples/s", a.loss/a.losses, a.samples/a.seconds)
}
