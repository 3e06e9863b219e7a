// Package engine answers requests with a real model: one frozen base, and any number of adapters on it.
package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/adapter"
)

// DefaultBatchSize is the [Options.BatchSize] that 0 stands for.
const DefaultBatchSize = 32

// Options say what an engine loads.
type Options struct {
	// Model is a Hugging Face name or a folder. Left empty, it is the base that the adapters record.
	Model string
	// Adapters are folders: adapters, runs, or folders of either.
	Adapters []string
	// SAM is where the SAM that a seg adapter was trained with is now, if it has moved.
	SAM string
	// Device is auto (the default), cpu, cuda or cuda:N. A list, such as "cuda:0,cuda:1", puts a copy of the model on each.
	Device string
	DType  string // auto (the default), float32, bfloat16 or float16
	// OneTile shows the model each image whole, where it would otherwise also see it in tiles.
	OneTile bool
	// MaxPixels, unless 0, lowers the area to which a model that takes any size, such as Qwen2.5-VL, shrinks an image.
	MaxPixels int
	// BatchSize is the most requests that a device decodes together. With 0, it is [DefaultBatchSize].
	BatchSize int
	// Gradients lays the weights out for [Engine.Relevance], at some cost to the speed of answers.
	Gradients bool
	Log       io.Writer // receives download progress; nil is silent
}

// Engine is an [infer.Generator], and the model that packages fast and cofft run on.
// A request goes to the least busy device, where those of several goroutines are batched. CoFFT's take turns.
type Engine struct {
	*replica  // the first
	replicas  []*replica
	choosing  sync.Mutex
	closed    bool
	seen      seenImages
	gradients bool
}

var _ infer.Generator = (*Engine)(nil)

// Open loads a model and its adapters.
func Open(ctx context.Context, options Options) (*Engine, error) {
	e := &Engine{gradients: options.Gradients}
	devices := strings.TrimSpace(strings.ReplaceAll(options.Device, ",", " "))
	for options.Device = range strings.FieldsSeq(cmp.Or(devices, "auto")) {
		r, err := openReplica(ctx, options)
		if err != nil {
			e.Close()
			return nil, err
		}
		e.replicas = append(e.replicas, r)
	}
	e.replica = e.replicas[0]
	return e, nil
}

// Name returns the base's: on the Hub, or its absolute path.
func (e *Engine) Name() string { return e.model.Name }

// Digest tells the engine from any with other weights, adapters, precision or preprocessing, wherever their files are.
func (e *Engine) Digest() (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%s %v %+v", e.model.Fingerprint(), e.model.DType, e.base.Preprocessor)
	for _, a := range slices.SortedStableFunc(slices.Values(e.adapters), func(a, b loaded) int { return cmp.Compare(a.Role, b.Role) }) {
		if err := adapter.WriteFiles(sum, a.Dir); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16]), nil
}

// Weights counts those of the base that are run.
func (e *Engine) Weights() int { return e.model.Weights() }

// Devices returns the number of copies of the model.
func (e *Engine) Devices() int { return len(e.replicas) }

// take returns the least busy replica, with one more request counted until [replica.done].
func (e *Engine) take() (*replica, error) {
	e.choosing.Lock()
	defer e.choosing.Unlock()
	if e.closed {
		return nil, errors.New("the engine is closed")
	}
	r := slices.MinFunc(e.replicas, func(a, b *replica) int { return cmp.Compare(a.busy.Load(), b.busy.Load()) })
	r.busy.Add(1)
	r.requests.Add(1)
	return r, nil
}

// Adapters lists those that are loaded.
func (e *Engine) Adapters() (all []Adapter) {
	for _, a := range e.adapters {
		all = append(all, a.Adapter)
	}
	return all
}

// HasAdapter reports whether an adapter with this role is loaded.
func (e *Engine) HasAdapter(role string) bool {
	return slices.ContainsFunc(e.adapters, func(a loaded) bool { return a.Role == role })
}

// Frame returns what the encoder's square covers when it is shown a view: the view, and any padding around it.
func (e *Engine) Frame(view image.Rectangle) chat.Box { return e.model.Preprocessor.Frame(view) }

// Close refuses new requests, waits for those that are running, and frees the model.
func (e *Engine) Close() {
	e.choosing.Lock()
	again := e.closed
	e.closed = true
	if e.choosing.Unlock(); again {
		return
	}
	for _, r := range e.replicas {
		r.requests.Wait()
		r.scheduler.stop()
		r.model.Close()
	}
}
