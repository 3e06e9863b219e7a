//go:build !cgo

package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/doctor"
)

var errNoLibtorch = errors.New("this build of fovea has no libtorch, so it runs no model itself; use an endpoint's URL, or 'make build'")

// modelCommands returns only doctor, since running a model needs libtorch.
func modelCommands() []*cobra.Command {
	return []*cobra.Command{newDoctorCommand(func() *doctor.Libtorch { return nil })}
}

func evalCommands() []*cobra.Command { return nil }

type localModels struct{}

func (localModels) addFlags(*pflag.FlagSet) {}

func (localModels) close() {}

func (localModels) generator(*cobra.Command, string) (*dataset.Model[infer.Generator], error) {
	return nil, errNoLibtorch
}

func (localModels) locator(*cobra.Command, string) (*dataset.Model[dataset.Locator], error) {
	return nil, errNoLibtorch
}

func (localModels) eraser(string) (*dataset.Model[dataset.Eraser], error) { return nil, errNoLibtorch }
