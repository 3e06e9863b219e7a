// Package engine answers requests with a real model: one frozen base, and any number of adapters on it.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Options say what an engine loads.
type Options struct {
	// Model is a Hugging Face name or a folder. Left empty, it is the base that the adapters record.
	Model string
	// Adapters are folders: adapters, runs, or folders of either.
	Adapters []string
	// SAM is where the SAM that a seg adapter was trained with is now, if it has moved.
	SAM    string
	Device string // auto (the default), cpu, cuda or cuda:N
	DType  string // auto (the default), float32, bfloat16 or float16
	// OneTile shows the model each image whole, where it would otherwise also see it in tiles.
	OneTile bool
	Log     io.Writer // receives download progress; nil is silent
}

// Engine is an [infer.Generator], and the model that package fast runs on. Requests from several goroutines take turns.
type Engine struct {
	model    *model.Model
	base     *model.Variant
	adapters []loaded
	seen     seenImages
}

var _ infer.Generator = (*Engine)(nil)

// A loaded adapter is chosen by its role or its folder.
type loaded struct {
	role, dir string
	*model.Variant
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
	if err := e.load(ctx, adapters, options); err != nil {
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

func (e *Engine) load(ctx context.Context, adapters []*adapter.Adapter, options Options) error {
	m := e.model
	e.base = m.Base()
	e.base.Preprocessor.Split = e.base.Preprocessor.Split && !options.OneTile
	for _, a := range adapters {
		v, err := m.Fit(ctx, a, options.SAM, options.Log)
		if err != nil {
			return err
		}
		v.Preprocessor.Split = v.Preprocessor.Split && !options.OneTile
		e.adapters = append(e.adapters, loaded{cmp.Or(a.Manifest, &adapter.Manifest{}).Role, a.Dir, v})
	}
	if err := m.Place(options.Device, options.DType); err != nil {
		return err
	}
	if err := m.Load(tensor.Decoding); err != nil {
		return err
	}
	return m.Device.Run(func() {
		for _, a := range e.adapters {
			a.LoadAdapter()
		}
	})
}

// HasAdapter reports whether an adapter with this role is loaded.
func (e *Engine) HasAdapter(role string) bool {
	return slices.ContainsFunc(e.adapters, func(a loaded) bool { return a.role == role })
}

// Frame returns what the encoder's square covers when it is shown a view: the view, and any padding around it.
func (e *Engine) Frame(view image.Rectangle) chat.Box { return e.model.Preprocessor.Frame(view) }

// Close frees the model. No request may be running.
func (e *Engine) Close() { e.model.Close() }

// choose returns the variant that a request names.
func (e *Engine) choose(name string) (*model.Variant, error) {
	switch {
	case name == infer.Base, name == "" && len(e.adapters) == 0:
		return e.base, nil
	case name == "" && len(e.adapters) == 1:
		return e.adapters[0].Variant, nil
	}
	name = cmp.Or(name, "switch")
	matches := slices.DeleteFunc(slices.Clone(e.adapters), func(v loaded) bool { return v.role != name && v.dir != name })
	if len(matches) == 1 {
		return matches[0].Variant, nil
	}
	names := make([]string, len(e.adapters))
	for i, v := range e.adapters {
		names[i] = fmt.Sprintf("%s (%s)", v.dir, cmp.Or(v.role, "no role"))
	}
	return nil, fmt.Errorf("an answer needs one adapter, and %q matches %d of those loaded: [%s]",
		name, len(matches), strings.Join(names, ", "))
}
