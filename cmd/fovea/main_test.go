package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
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
			return !modelCommands()[0].Hidden, nil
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
	for _, cmd := range everyCommand(newRoot()) {
		if !cmd.Hidden && (!strings.Contains(cmd.Example, cmd.CommandPath()) || cmd.Args == nil) {
			t.Errorf("%s needs an Example of itself, and Args", cmd.CommandPath())
		}
	}
}

func TestExamplesAreValidCommandLines(t *testing.T) {
	for _, cmd := range everyCommand(newRoot()) {
		calls := foveaCall.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1)
		for _, call := range calls {
			if err := parse(shellWord.FindAllString(call[1], -1)); err != nil {
				t.Errorf("the example %q of %s: %v", call[0], cmd.CommandPath(), err)
			}
		}
	}
}

var (
	// foveaCall finds fovea's arguments, up to a redirection, a comment or the next command.
	foveaCall = regexp.MustCompile(`[ (]fovea ((?:"[^"]*"|'[^']*'|[^\n<>|&;#)])*)`)
	shellWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
)

// parse checks a command line as far as it can without running it.
func parse(words []string) error {
	cmd, rest, err := newRoot().Find(words)
	if err != nil {
		return err
	}
	cmd.InitDefaultVersionFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	arguments := cmd.Flags().Args()
	return errors.Join(cmd.ValidateArgs(arguments), cobra.OnlyValidArgs(cmd, arguments), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}
