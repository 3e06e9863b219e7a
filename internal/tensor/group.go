package tensor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/cluster"
	"github.com/fovea-vlm/fovea/internal/tensor/c10d"
)

// ErrRankLost is wrapped by the error of a failed collective, which names the rank at fault.
var ErrRankLost = cluster.ErrRankLost

// closeLimit is how long [Group.Close] waits for NCCL to stop.
const closeLimit = 3 * time.Second

// Group is the ranks of a job, seen from one of them.
//
// All must call the same collectives in the same order, inside [Device.Run], on contiguous tensors. A collective
// returns when it is complete. If it fails, its output is spoilt and every later one fails too.
type Group struct {
	device  *Device
	size    int
	watch   *cluster.Watch
	backend c10d.Backend
	// Calls to c10d can block for ever. They have a thread of their own, which is left behind if one does.
	calls chan func()
	abort func()
}

// Join waits for the job's other ranks and connects to them: by Gloo on a CPU, and by NCCL on a GPU.
// A process joins once, outside [Device.Run], and ctx can interrupt only that. The timeout is how long a rank that
// is alive may keep the others waiting, here or in a collective. A dead or frozen one is noticed within a minute.
func (d *Device) Join(ctx context.Context, place cluster.Place, timeout time.Duration) (*Group, error) {
	switch {
	case place.Rank < 0 || place.Rank >= place.Size || timeout <= 0:
		return nil, fmt.Errorf("cannot join as rank %d of %d with a timeout of %v", place.Rank, place.Size, timeout)
	case d.IsCPU() && !c10d.HasBackend(host):
		return nil, errors.New("this libtorch was built without Gloo, which ranks on CPUs need")
	case !c10d.HasBackend(int(d.index)):
		return nil, errors.New("this libtorch was built without NCCL, which ranks on GPUs need")
	}
	if err := prepareProcess(place); err != nil {
		return nil, err
	}
	var socket *os.File
	if place.HostsStore() {
		var err error
		if socket, err = place.Listen(); err != nil {
			return nil, fmt.Errorf("rank 0 cannot host the store (MASTER_PORT chooses another port): %w", err)
		}
	}
	g := &Group{device: d, size: place.Size, calls: make(chan func(), 1)}
	g.watch = cluster.NewWatch(place, timeout, func() (cluster.Store, error) {
		defer socket.Close()
		return c10d.OpenStore(place, socket)
	})
	go func() {
		runtime.LockOSThread()
		for call := range g.calls {
			call()
		}
	}()
	if err := g.connect(ctx, place); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// prepareProcess makes the settings that c10d, Gloo and NCCL take only from the process as a whole.
func prepareProcess(place cluster.Place) error {
	// They count on this, as Python does it: writing to a rank that has died must not end this one.
	signal.Ignore(syscall.SIGPIPE)
	// This leaves out NCCL's watchdog, which answers a lost rank by aborting the process.
	err := os.Setenv("TORCH_NCCL_BLOCKING_WAIT", "1")
	if os.Getenv("NCCL_ALGO") == "" {
		// Sums that are made in an NVSwitch can differ from run to run.
		err = errors.Join(err, os.Setenv("NCCL_ALGO", "^NVLS,NVLSTree"))
	}
	if place.OnOneMachine() {
		err = errors.Join(err, os.Setenv("GLOO_SOCKET_IFNAME", "lo"), os.Setenv("NCCL_SOCKET_IFNAME", "lo"))
	}
	return err
}

func (g *Group) connect(ctx context.Context, place cluster.Place) error {
	attempt, err := g.watch.Meet(ctx)
	if err != nil {
		return err
	}
	err = g.watch.Await(ctx, func(done chan<- error) {
		g.calls <- func() { done <- g.openBackend(place, attempt) }
	})
	if err != nil {
		return err
	}
	g.abort = sync.OnceFunc(g.backend.Abort)
	// NCCL connects in its first collective.
	return g.device.Run(func() {
		g.device.Scope(func() {
			zero := g.device.Zeros(Float32, 1)
			g.do(ctx, c10d.Sum, zero, zero)
		})
	})
}

func (g *Group) openBackend(place cluster.Place, attempt string) error {
	// The pulse must not queue behind this connection's waits, so it has its own.
	store, err := c10d.OpenStore(place, nil)
	if err != nil {
		return err
	}
	defer store.Close()
	g.backend, err = store.Connect("fovea/"+attempt, int(g.device.index))
	return err
}

// Sum replaces t, on every rank, with the sum of all the ranks' t.
func (g *Group) Sum(t Tensor) { g.do(context.Background(), c10d.Sum, t, t) }

// SumScatter sums the ranks' whole, and writes the part with this rank's number to shard, which may be that part of whole.
func (g *Group) SumScatter(shard, whole Tensor) {
	g.checkParts(shard, whole)
	g.do(context.Background(), c10d.SumScatter, shard, whole)
}

// Gather fills whole with the ranks' shards, in order. The shard may be this rank's part of whole.
func (g *Group) Gather(whole, shard Tensor) {
	g.checkParts(shard, whole)
	g.do(context.Background(), c10d.Gather, whole, shard)
}

func (g *Group) checkParts(shard, whole Tensor) {
	if whole.Len() != g.size*shard.Len() || whole.DType() != shard.DType() {
		Check(fmt.Errorf("%d shards of %d %v elements do not make %d %v elements",
			g.size, shard.Len(), shard.DType(), whole.Len(), whole.DType()))
	}
}

func (g *Group) do(ctx context.Context, collective c10d.Collective, output, input Tensor) {
	if !libtch.AtIsContiguous(output.handle) || !libtch.AtIsContiguous(input.handle) {
		Check(errors.New("a collective needs contiguous tensors"))
	}
	err := g.watch.Await(ctx, func(done chan<- error) {
		// A call that is left behind outlives this scope, so it holds the tensors by itself.
		to, from := output.heldFlat(), input.heldFlat()
		g.calls <- func() {
			defer libtch.AtFree(to)
			defer libtch.AtFree(from)
			done <- g.backend.Do(collective, to, from)
		}
	})
	if err != nil {
		go g.abort() // or NCCL's kernel would wait on, and block the GPU
	}
	Check(err)
}

// heldFlat returns a view of a contiguous tensor as a vector, which the caller frees.
func (t Tensor) heldFlat() (held libtch.Ctensor) {
	t.device.Scope(func() { held = libtch.AtShallowClone(t.Detach().Reshape(t.Len()).handle) })
	return held
}

// Close leaves the job, within seconds whatever the other ranks do. It is called once, outside [Device.Run].
func (g *Group) Close() {
	g.watch.Leave()
	if g.abort == nil { // never connected
		close(g.calls)
		return
	}
	aborted := make(chan struct{})
	go func() {
		g.abort()
		close(aborted)
		g.calls <- g.backend.Close
		close(g.calls)
	}()
	select {
	case <-aborted:
	case <-time.After(closeLimit):
	}
}
