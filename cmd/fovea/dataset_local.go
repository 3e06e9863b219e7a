//go:build cgo

package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/lama"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
)

// localModels opens those of a builder's models that run in this process.
type localModels struct {
	device, dtype string
	closers       []func()
}

func (l *localModels) addFlags(flags *pflag.FlagSet) { addDeviceFlags(flags, &l.device, &l.dtype) }

func (l *localModels) close() {
	for _, closeOne := range l.closers {
		closeOne()
	}
}

func openLocal[T any](cmd *cobra.Command, l *localModels, name string, gradients bool) (*dataset.Model[T], error) {
	e, err := engine.Open(cmd.Context(), engine.Options{
		Model: name, Device: l.device, DType: l.dtype, OneTile: true, Gradients: gradients, Log: cmd.ErrOrStderr(),
	})
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, e.Close)
	digest, err := e.Digest()
	return &dataset.Model[T]{Name: name, Identity: e.Name() + " " + digest, Runner: any(e).(T)}, err
}

func (l *localModels) generator(cmd *cobra.Command, name string) (*dataset.Model[infer.Generator], error) {
	return openLocal[infer.Generator](cmd, l, name, false)
}

func (l *localModels) locator(cmd *cobra.Command, name string) (*dataset.Model[dataset.Locator], error) {
	return openLocal[dataset.Locator](cmd, l, name, true)
}

func (l *localModels) eraser(path string) (*dataset.Model[dataset.Eraser], error) {
	first, _, _ := strings.Cut(l.device, ",")
	m, err := lama.Open(path, first)
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, m.Close)
	return &dataset.Model[dataset.Eraser]{Name: filepath.Base(path), Runner: m}, nil
}
