// Package tensor is Fovea's only door to libtorch.
//
// All work on a [Device] happens inside [Device.Run], on one OS thread, because libtorch keeps its
// error slot, gradient mode and CUDA stream per thread. There, operations panic instead of returning
// errors, so that the maths reads like its equations, and Run turns the panic back into an error.
//
// Go's collector cannot see tensor memory. A tensor lives until the innermost [Device.Scope], [Device.Compute],
// [Device.Keeping] or [Device.Infer] around its creation ends, or else until the device closes.
package tensor

import (
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sugarme/gotch/libtch"
	"golang.org/x/sys/cpu"

	"github.com/fovea-vlm/fovea/internal/tensor/aten"
)

// host is gotch's number for the CPU. GPUs count from 0.
const host = -1

// Device is the CPU or one GPU, with the thread that drives it and the tensors that live on it.
type Device struct {
	index     int32
	threads   int
	jobs      chan func()
	tensors   []libtch.Ctensor // live, oldest first
	values    []libtch.Civalue // live objects that are not tensors
	numbers   map[float64]libtch.Ctensor
	inferring bool
	retained  atomic.Int64
	slot      *libtch.Ctensor // where gotch writes a result
}

// Open starts a device: "cpu", "cuda", "cuda:N", or "auto" (also "") for the first GPU if there is one.
func Open(name string) (*Device, error) {
	index, err := parseDevice(strings.ToLower(name), int(libtch.AtcCudaDeviceCount()))
	if err != nil {
		return nil, err
	}
	d := start(index)
	if err := d.Run(d.configure); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func start(index int) *Device {
	d := &Device{index: int32(index), jobs: make(chan func()), slot: new(libtch.Ctensor), numbers: map[float64]libtch.Ctensor{}}
	go func() {
		runtime.LockOSThread()
		for job := range d.jobs {
			job()
		}
	}()
	return d
}

func (d *Device) configure() {
	libtch.AtGradSetEnabled(0)
	aten.AvoidCuDNNAttention()
	// GOMAXPROCS knows a container's CPU quota, and libtorch does not.
	d.threads = aten.LimitThreads(runtime.GOMAXPROCS(0))
	if !d.IsCPU() {
		Check(aten.UseGPU(int(d.index)))
	}
}

func parseDevice(name string, gpus int) (int, error) {
	switch name {
	case "cpu":
		return host, nil
	case "", "auto":
		if gpus > 0 {
			return 0, nil
		}
		return host, nil
	case "cuda":
		name = "cuda:0"
	}
	number, isGPU := strings.CutPrefix(name, "cuda:")
	index, err := strconv.Atoi(number)
	if !isGPU || err != nil || index < 0 {
		return 0, fmt.Errorf("unknown device %q: use auto, cpu, cuda or cuda:N", name)
	}
	if index >= gpus {
		return 0, fmt.Errorf("device %s: libtorch sees %d GPUs (a GPU needs a driver and a build with CUDA=12 or CUDA=13)", name, gpus)
	}
	return index, nil
}

// Close frees the device's tensors and ends its thread.
func (d *Device) Close() {
	d.jobs <- func() {
		d.tensors = slices.AppendSeq(d.tensors, maps.Values(d.numbers))
		d.release(mark{})
	}
	d.jobs <- func() {} // taken only once the release is over
	close(d.jobs)
}

// IsCPU reports whether the device is the CPU.
func (d *Device) IsCPU() bool { return d.index == host }

func (d *Device) String() string {
	if d.IsCPU() {
		return fmt.Sprintf("cpu (%d threads)", d.threads)
	}
	return fmt.Sprintf("cuda:%d", d.index)
}

// FastestDType is bfloat16 on a GPU and on a CPU that multiplies it natively, and float32 elsewhere.
func (d *Device) FastestDType() DType {
	if !d.IsCPU() || cpu.X86.HasAVX512BF16 {
		return BFloat16
	}
	return Float32
}

// Live counts the tensors and other objects that have not been freed.
func (d *Device) Live() int { return len(d.tensors) + len(d.values) }

// Seed restarts libtorch's random numbers.
func (d *Device) Seed(seed uint64) { aten.Seed(seed) }

// failure is the panic of a failed operation.
type failure struct{ error }

// Check ends the running job with err, unless it is nil.
func Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Run does a job on the device's thread and waits for it. Jobs from several goroutines take turns.
// If the job fails, the tensors it made are freed.
func (d *Device) Run(job func()) error {
	outcome := make(chan error)
	d.jobs <- func() {
		var err error
		defer func() { outcome <- err }()
		start := d.mark()
		if err = Catch(job); err != nil {
			d.release(start)
		}
	}
	return <-outcome
}

// Infer is [Device.Run] for a job that keeps no tensor but those that it retains, and that no backward pass will follow.
// That spares each operation autograd's bookkeeping. It returns how long the job took, without its wait.
func (d *Device) Infer(job func()) (took time.Duration, err error) {
	err = d.Run(func() {
		defer func(started time.Time) { took = time.Since(started) }(time.Now())
		defer aten.EnterInference()()
		d.inferring = true
		defer func() { d.inferring = false }()
		d.Scope(job)
	})
	return took, err
}

// Catch returns the error with which body ends, by [Check] or by any other panic.
func Catch(body func()) (err error) {
	defer func() { err = asError(recover()) }()
	body()
	return nil
}

func asError(panicked any) error {
	switch cause := panicked.(type) {
	case nil:
		return nil
	case failure:
		return cause.error
	default:
		return fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
	}
}

// Scope frees every tensor that body makes.
func (d *Device) Scope(body func()) {
	defer d.release(d.mark())
	body()
}

// Compute frees every tensor that body makes, except its result.
func (d *Device) Compute(body func() Tensor) Tensor {
	var kept libtch.Ctensor
	d.Scope(func() { kept = libtch.AtShallowClone(body().handle) })
	return d.adopt(kept)
}

// Keeping frees every tensor that body makes, except those that it returns. Absent ones among those are ignored.
func (d *Device) Keeping(body func() []Tensor) {
	start, kept := len(d.tensors), map[libtch.Ctensor]bool{}
	for _, t := range body() {
		kept[t.handle] = true
	}
	made := slices.DeleteFunc(d.tensors[start:], func(handle libtch.Ctensor) bool {
		if !kept[handle] {
			libtch.AtFree(handle)
		}
		return !kept[handle]
	})
	d.tensors = d.tensors[:start+len(made)]
}

// Chain passes x through count steps, such as layers. Only a step's result outlives it, until the next step ends.
func Chain(x Tensor, count int, step func(i int, x Tensor) Tensor) Tensor {
	d := x.device
	start := d.mark()
	for i := range count {
		kept := libtch.AtShallowClone(step(i, x).handle)
		d.release(start)
		x = d.adopt(kept)
	}
	return x
}

// Retain returns a handle to the same tensor that no scope frees. It needs [Tensor.Release].
func (t Tensor) Retain() Tensor {
	t.device.retained.Add(1)
	return Tensor{libtch.AtShallowClone(t.handle), t.device}
}

// Release frees a handle from [Tensor.Retain].
func (t Tensor) Release() {
	t.device.retained.Add(-1)
	libtch.AtFree(t.handle)
}

// Retained counts those handles.
func (d *Device) Retained() int { return int(d.retained.Load()) }

// WithGrad records body's operations for a backward pass. Elsewhere nothing is recorded.
func (d *Device) WithGrad(body func()) {
	libtch.AtGradSetEnabled(1)
	defer libtch.AtGradSetEnabled(0)
	body()
}

// A mark is a height of the device's stacks of live objects.
type mark struct{ tensors, values int }

func (d *Device) mark() mark { return mark{len(d.tensors), len(d.values)} }

func (d *Device) release(to mark) {
	aten.FreeTensors(d.tensors[to.tensors:])
	for _, handle := range d.values[to.values:] {
		libtch.AtiFree(handle)
	}
	d.tensors, d.values = d.tensors[:to.tensors], d.values[:to.values]
}

// adopt takes charge of a handle from gotch, which is nil if the call failed.
func (d *Device) adopt(handle libtch.Ctensor) Tensor {
	if handle == nil {
		check()
	}
	d.tensors = append(d.tensors, handle)
	return Tensor{handle, d}
}

// result takes what the last gotch call wrote to the slot.
func (d *Device) result() Tensor {
	handle := *d.slot
	*d.slot = nil
	return d.adopt(handle)
}

func check() {
	if err := aten.LastError(); err != nil {
		Check(fmt.Errorf("libtorch: %w", err))
	}
}
