//go:build !cgo

package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/doctor"
)

var errNoLibtorch = errors.New("this build of fovea has no libtorch, so it runs no model itself; use an endpoint's URL, or 'make build'")

// modelCommands returns only doctor, since running a model needs libtorch.
func modelCommands() []*cobra.Command {
	return append(absent("train", "infer", "serve", "model", "demo"), newDoctorCommand(func() *doctor.Libtorch { return nil }))
}

func evalCommands() []*cobra.Command { return absent("run") }

// absent returns hidden commands that say why they cannot run.
func absent(names ...string) (commands []*cobra.Command) {
	for _, name := range names {
		commands = append(commands, &cobra.Command{
			Use: name, Hidden: true, DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return fmt.Errorf("'%s' needs libtorch, which this build lacks; 'make install' gives one that has it", cmd.CommandPath())
			},
		})
	}
	return commands
}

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
