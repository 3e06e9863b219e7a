// Fovea builds datasets for vision-language models and trains adapters on them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	// The first signal asks the command to stop; a second one ends the process.
	context.AfterFunc(ctx, stop)

	if err := newRoot().ExecuteContext(ctx); err != nil {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "fovea:", err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "fovea",
		Short: "Build datasets for vision-language models and train adapters on them",
		Example: `  fovea dataset scenes --out scenes
  fovea dataset build switch --source coco=scenes/instances.json --images scenes/images --out data`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}, newDatasetCommand(), newEvalCommand())
	root.AddCommand(modelCommands()...)
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.InitDefaultHelpCmd()
	help := subcommand(root, "help")
	help.Example, help.Args = "  fovea help dataset build", cobra.ArbitraryArgs
	addCompletion(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	return root
}

// group makes parent a command that only holds others. Left alone, cobra answers a mistyped
// nested command with help and exit status 0.
func group(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.SuggestionsMinimumDistance = 2
	parent.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		hint := fmt.Sprintf("see '%s --help'", cmd.CommandPath())
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			hint = "did you mean " + strings.Join(similar, " or ") + "?"
		}
		return fmt.Errorf("unknown command %q for %q; %s", args[0], cmd.CommandPath(), hint)
	}
	parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	// Flags that follow a mistyped command would otherwise be blamed in its place.
	parent.Flags().SetInterspersed(false)
	return parent
}

func subcommand(parent *cobra.Command, name string) *cobra.Command {
	children := parent.Commands()
	return children[slices.IndexFunc(children, func(child *cobra.Command) bool { return child.Name() == name })]
}

// everyCommand returns parent and all the commands below it.
func everyCommand(parent *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{parent}
	for _, child := range parent.Commands() {
		commands = append(commands, everyCommand(child)...)
	}
	return commands
}
