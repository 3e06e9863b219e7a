package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer/fast"
)

// choices holds the fixed values of flags, under "--flag" for every command or "command --flag" for one.
var choices = map[string][]string{
	"--device":        {"auto", "cpu", "cuda"},
	"--dtype":         {"auto", "float32", "bfloat16", "float16"},
	"--weights":       {"exact", "int8"},
	"--method":        {"direct", "fast", "cofft"},
	"--slow":          {"evidence", "cofft"},
	"--system":        spell(fast.Auto, fast.One, fast.Two),
	"--without":       spell(fast.Proposal, fast.Seg, fast.Missing, fast.Clues),
	"--layers":        spell(cofft.LastLayers, cofft.MiddleLayers),
	"--normalization": spell(cofft.Softmax, cofft.Sum),
	"export --format": slices.Sorted(maps.Keys(exporters)),
	"export --split":  spell(dataset.Train, dataset.Val),
	"view --split":    spell(dataset.Train, dataset.Val),
	"view --source":   source.Formats(false),
	"view --kind": spell(dataset.Positive, dataset.Absent, dataset.Tiny, dataset.Indirect, dataset.Evidence,
		dataset.Region, dataset.Boxes, dataset.Segment, dataset.Outlined, dataset.Referring, dataset.Reasoning),
}

func spell[T any](values ...T) []string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = fmt.Sprint(value)
	}
	return names
}

// addCompletion adds the command that prints each shell's script, and says how every flag under root is completed.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion := group(subcommand(root, "completion"))
	for _, shell := range completion.Commands() {
		shell.Example = "  " + map[string]string{
			"bash":       "source <(fovea completion bash)",
			"fish":       "fovea completion fish | source",
			"powershell": "fovea completion powershell | Out-String | Invoke-Expression",
			"zsh":        "source <(fovea completion zsh)",
		}[shell.Name()]
	}
	completion.Example = subcommand(completion, "bash").Example

	for _, cmd := range everyCommand(root) {
		if cmd.ValidArgs == nil && cmd.ValidArgsFunction == nil && cmd.ValidateArgs([]string{"file"}) != nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if complete := completionOf(cmd, flag); complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // it fails if the command has its own
			}
		})
	}
}

// completionOf returns nil for a flag that the shell should complete with any path.
func completionOf(cmd *cobra.Command, flag *pflag.Flag) cobra.CompletionFunc {
	for _, key := range []string{cmd.Name() + " --" + flag.Name, "--" + flag.Name} {
		if values, fixed := choices[key]; fixed {
			return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
		}
	}
	switch placeholder, _ := pflag.UnquoteUsage(flag); placeholder {
	case "FORMAT=PATH":
		return completeSource
	case "folder":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "file", "name", "model":
		return nil
	}
	return cobra.NoFileCompletions
}

// completeSource offers formats, and then paths, which shells do not all look for after an equals sign.
func completeSource(cmd *cobra.Command, _ []string, typed string) (offers []string, then cobra.ShellCompDirective) {
	const unfinished = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	path := strings.LastIndex(typed, "=") + 1
	if path == 0 {
		for _, format := range source.Formats(cmd.Name() == "import") {
			offers = append(offers, format+"=")
		}
		return offers, unfinished
	}
	then = cobra.ShellCompDirectiveNoFileComp
	folder, start := filepath.Split(typed[path:])
	entries, _ := os.ReadDir(filepath.Clean(folder)) // a folder that cannot be read offers nothing
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, start) {
			continue
		}
		if info, err := os.Stat(folder + name); err == nil && info.IsDir() {
			name, then = name+"/", unfinished
		}
		offers = append(offers, typed[:path]+folder+name)
	}
	return offers, then
}
