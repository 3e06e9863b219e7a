package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"fovea": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, Setup: keepLibtorchSettings,
		Condition: func(name string) (bool, error) {
			if name != "cgo" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return len(modelCommands()) > 1, nil
		},
	})
}

// keepLibtorchSettings passes on the variables by which a script's fovea finds libtorch and the GPUs.
func keepLibtorchSettings(env *testscript.Env) error {
	for _, name := range []string{"LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"} {
		if value, set := os.LookupEnv(name); set {
			env.Setenv(name, value)
		}
	}
	return nil
}

func TestEveryCommandHasAnExampleAndChecksItsArguments(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Example == "" || cmd.Args == nil {
			t.Errorf("%s needs an Example and Args", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot())
}
