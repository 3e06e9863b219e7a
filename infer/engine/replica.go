package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// cacheShare is the part of the free memory, as one in so many, that keys and values may be promised. The rest is for growth and for passes.
const cacheShare = 3

// A replica is the base and its adapters on one device.
type replica struct {
	model     *model.Model
	base      *model.Variant
	adapters  []loaded
	scheduler *scheduler
	busy      atomic.Int64 // its requests, running or waiting
	requests  sync.WaitGroup

	// These bound the pixels that wait for the device, and the memory of CoFFT's sessions.
	encoding, examining *semaphore.Weighted
}

func (r *replica) done() {
	r.busy.Add(-1)
	r.requests.Done()
}

// Adapter is a loaded one. A request chooses it by its role, which may be empty, or its folder.
type Adapter struct{ Role, Dir string }

type loaded struct {
	Adapter
	*model.Variant
}

func openReplica(ctx context.Context, options Options) (*replica, error) {
	adapters, err := readAdapters(options.Adapters)
	if err != nil {
		return nil, err
	}
	name, lora := options.Model, ""
	for _, a := range adapters {
		if name = cmp.Or(name, a.Config.Base); a.FromLLaVA {
			lora = a.Dir
		}
	}
	if name == "" {
		return nil, errors.New("no model was named, and no adapter records one")
	}
	m, err := model.OpenUnder(ctx, name, lora, options.Log)
	if err != nil && options.Model == "" {
		return nil, fmt.Errorf("%w\nThat is the base that the adapter records. If it has moved, name it with --model", err)
	} else if err != nil {
		return nil, err
	}
	r := &replica{model: m, encoding: semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0), 2))), examining: semaphore.NewWeighted(1)}
	if err := r.load(ctx, adapters, options); err != nil {
		m.Close()
		return nil, err
	}
	return r, nil
}

func readAdapters(paths []string) ([]*adapter.Adapter, error) {
	var adapters []*adapter.Adapter
	for _, path := range paths {
		dirs, err := adapter.Find(path)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			a, err := adapter.Read(dir)
			if err != nil {
				return nil, err
			}
			adapters = append(adapters, a)
		}
	}
	return adapters, nil
}

func (r *replica) load(ctx context.Context, adapters []*adapter.Adapter, options Options) error {
	m := r.model
	if options.MaxPixels != 0 {
		if err := m.Preprocessor.LimitPixels(options.MaxPixels); err != nil {
			return err
		}
	}
	r.base = m.Base()
	r.base.Preprocessor.Split = r.base.Preprocessor.Split && !options.OneTile
	for _, a := range adapters {
		v, err := m.Fit(ctx, a, options.SAM, options.Log)
		if err != nil {
			return err
		}
		v.Preprocessor.Split = v.Preprocessor.Split && !options.OneTile
		r.adapters = append(r.adapters, loaded{Adapter{cmp.Or(a.Manifest, &adapter.Manifest{}).Role, a.Dir}, v})
	}
	if err := m.Place(options.Device, options.DType); err != nil {
		return err
	}
	use := tensor.Decoding
	if options.Gradients {
		use = tensor.Training
	}
	if err := m.Load(use); err != nil {
		return err
	}
	var free int
	err := m.Device.Run(func() {
		for _, a := range r.adapters {
			a.LoadAdapter()
		}
		free = m.Device.Memory().Free
	})
	if err == nil {
		c := m.Decoder.CacheShape
		perToken := 2 * c.Layers * c.KVHeads * c.HeadSize * m.DType.Size()
		r.scheduler = startScheduler(m.Device, cmp.Or(options.BatchSize, DefaultBatchSize), free/cacheShare/perToken)
	}
	return err
}

// choose returns the variant that a request names.
func (r *replica) choose(name string) (*model.Variant, error) {
	switch {
	case name == infer.Base, name == "" && len(r.adapters) == 0:
		return r.base, nil
	case name == "" && len(r.adapters) == 1:
		return r.adapters[0].Variant, nil
	}
	name = cmp.Or(name, "switch")
	matches := slices.DeleteFunc(slices.Clone(r.adapters), func(v loaded) bool { return v.Role != name && v.Dir != name })
	if len(matches) == 1 {
		return matches[0].Variant, nil
	}
	names := make([]string, len(r.adapters))
	for i, v := range r.adapters {
		names[i] = fmt.Sprintf("%s (%s)", v.Dir, cmp.Or(v.Role, "no role"))
	}
	return nil, infer.Invalid("an answer needs one adapter, and %q matches %d of those loaded: [%s]",
		name, len(matches), strings.Join(names, ", "))
}
