// Package engine answers requests with a real model: one frozen base, and any number of adapters on it.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Options say what an engine loads.
type Options struct {
	// Model is a Hugging Face name or a folder. Left empty, it is the base that the adapters record.
	Model string
	// Adapters are folders: adapters, runs, or folders of either.
	Adapters []string
	Device   string // auto (the default), cpu, cuda or cuda:N
	DType    string // auto (the default), float32, bfloat16 or float16
	// OneTile shows the model each image whole, where it would otherwise also see it in tiles.
	OneTile bool
	Log     io.Writer // receives download progress; nil is silent
}

// Engine is an [infer.Generator]. Requests from several goroutines take turns.
type Engine struct {
	model    *model.Model
	base     variant
	adapters []variant
}

var _ infer.Generator = (*Engine)(nil)

// A variant is the base model with one adapter, or with none.
type variant struct {
	role, dir    string
	adapter      nn.Adapter
	preprocessor picture.Preprocessor
}

// Open loads a model and its adapters.
func Open(ctx context.Context, options Options) (*Engine, error) {
	adapters, err := readAdapters(options.Adapters)
	if err != nil {
		return nil, err
	}
	name := options.Model
	for _, a := range adapters {
		name = cmp.Or(name, a.Config.Base)
	}
	if name == "" {
		return nil, errors.New("no model was named, and no adapter records one")
	}
	m, err := model.Open(ctx, name, options.Log)
	if err != nil && options.Model == "" {
		return nil, fmt.Errorf("%w\nThat is the base that the adapter records. If it has moved, name it with --model", err)
	} else if err != nil {
		return nil, err
	}
	e := &Engine{model: m}
	if err := e.load(adapters, options); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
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

func (e *Engine) load(adapters []*adapter.Adapter, options Options) error {
	m := e.model
	for _, a := range adapters {
		if err := m.Fit(a); err != nil {
			return err
		}
	}
	if err := m.Place(options.Device, options.DType); err != nil {
		return err
	}
	if err := m.Load(tensor.Decoding); err != nil {
		return err
	}
	tiling := func(p picture.Preprocessor) picture.Preprocessor {
		p.Split = p.Split && !options.OneTile
		return p
	}
	e.base = variant{preprocessor: tiling(m.Preprocessor)}
	return m.Device.Run(func() {
		for _, a := range adapters {
			v := variant{dir: a.Dir, adapter: m.LoadAdapter(a), preprocessor: tiling(m.PreprocessorFor(a))}
			if a.Manifest != nil {
				v.role = a.Manifest.Role
			}
			e.adapters = append(e.adapters, v)
		}
	})
}

// Close frees the model. No request may be running.
func (e *Engine) Close() { e.model.Close() }

// choose returns the variant that a request names.
func (e *Engine) choose(name string) (variant, error) {
	switch {
	case name == infer.Base, name == "" && len(e.adapters) == 0:
		return e.base, nil
	case name == "" && len(e.adapters) == 1:
		return e.adapters[0], nil
	}
	name = cmp.Or(name, "switch")
	matches := slices.DeleteFunc(slices.Clone(e.adapters), func(v variant) bool { return v.role != name && v.dir != name })
	if len(matches) == 1 {
		return matches[0], nil
	}
	loaded := make([]string, len(e.adapters))
	for i, v := range e.adapters {
		loaded[i] = fmt.Sprintf("%s (%s)", v.dir, cmp.Or(v.role, "no role"))
	}
	return variant{}, fmt.Errorf("an answer needs one adapter, and %q matches %d of those loaded: [%s]",
		name, len(matches), strings.Join(loaded, ", "))
}
