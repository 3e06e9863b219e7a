package train

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fovea-vlm/fovea/internal/cluster"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A team is the ranks that train together, or one process alone. All of them must call its methods in the same order.
type team struct {
	cluster.Place
	device *tensor.Device
	group  *tensor.Group // nil for a process alone
	agreed error         // the last failure that every rank knows of
}

// findTeam returns the process's place in the job that started it, if any did.
func findTeam(nproc int) (*team, error) {
	if nproc == 1 {
		return &team{Place: cluster.Alone}, nil
	}
	place, err := cluster.FromEnvironment()
	return &team{Place: place}, err
}

// leads reports whether this rank writes the run's folder and reports progress.
func (t *team) leads() bool { return t.Rank == 0 }

// ownDevice gives each rank on a machine its own GPU, unless Slurm has shown it just one.
func (t *team) ownDevice(name string) (string, error) {
	switch gpus := tensor.GPUs(); {
	case t.LocalSize == 1 || gpus == 0 || strings.EqualFold(name, "cpu"):
		return name, nil
	case strings.Contains(name, ":"):
		return "", fmt.Errorf("device %s would be that of every rank: use cuda, and choose the cards with CUDA_VISIBLE_DEVICES", name)
	case gpus < t.LocalSize && (gpus > 1 || os.Getenv("SLURM_STEP_ID") == ""):
		return "", fmt.Errorf("%d ranks on this machine need a GPU each, and libtorch sees %d", t.LocalSize, gpus)
	default:
		return fmt.Sprintf("cuda:%d", t.LocalRank%gpus), nil
	}
}

func (t *team) join(ctx context.Context, d *tensor.Device, timeout time.Duration) (err error) {
	if t.device = d; t.Size > 1 || os.Getenv("WORLD_SIZE") == "1" { // a job of one rank still tries NCCL out
		t.group, err = d.Join(ctx, t.Place, timeout)
	}
	return err
}

func (t *team) close() {
	if t != nil && t.group != nil {
		t.group.Close()
	}
}

// sum replaces values by their sums over the ranks. It runs on the device.
func (t *team) sum(values []float64) {
	if t.group != nil {
		t.device.Scope(func() {
			all := t.device.FromDoubles(values)
			t.group.Sum(all)
			copy(values, all.Doubles())
		})
	}
}

// poll returns each rank's value.
func (t *team) poll(own float64) ([]float64, error) {
	values := make([]float64, t.Size)
	if values[t.Rank] = own; t.group == nil {
		return values, nil
	}
	return values, t.device.Run(func() { t.sum(values) })
}

// agree returns an error on every rank if any has one, so that they stop at the same point and can save.
func (t *team) agree(own error) error {
	const fine, interrupted, failed = 0, 1, 2
	vote := fine
	switch {
	case errors.Is(own, tensor.ErrRankLost):
		return own
	case errors.Is(own, context.Canceled):
		vote = interrupted
	case own != nil:
		vote = failed
	}
	votes, err := t.poll(float64(vote))
	if err != nil {
		return errors.Join(own, err)
	}
	switch culprit := slices.Index(votes, failed); {
	case vote != failed && culprit >= 0:
		own = fmt.Errorf("rank %d has failed", culprit)
	case own == nil && slices.Contains(votes, interrupted):
		own = context.Canceled
	}
	t.agreed = own
	return own
}

// lead has the first rank do a job, and gives all the outcome.
func (t *team) lead(job func() error) error {
	if !t.leads() {
		return t.agree(nil)
	}
	return t.agree(job())
}

// canSave reports whether all ranks have stopped for this cause.
func (t *team) canSave(cause error) bool { return t.group == nil || errors.Is(cause, t.agreed) }

// checkSame returns an error unless every rank has the first one's digest.
func (t *team) checkSame(digest []byte) error {
	digests, err := t.poll(float64(binary.LittleEndian.Uint32(digest)))
	if odd := slices.IndexFunc(digests, func(d float64) bool { return d != digests[0] }); err == nil && odd >= 0 {
		return fmt.Errorf("rank %d has another model, other rows or other settings than rank 0; for runs that are apart, give each --nproc 1", odd)
	}
	return err
}
