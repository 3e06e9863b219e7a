//go:build cgo

package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite the commands in docs/reference.md")

func TestReferenceListsEveryCommandAndFlag(t *testing.T) {
	const (
		file   = "../../docs/reference.md"
		remedy = "go test ./cmd/fovea -run TestReference -update"
		marker = "<!-- The rest is written by: " + remedy + " -->\n"
	)
	page, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	prose, listed, found := strings.Cut(string(page), marker)
	if !found {
		t.Fatalf("%s lacks the line %s", file, marker)
	}
	root, homes := newRoot(), map[string]string{}
	for _, path := range []string{"infer", "train switch", "dataset build switch"} { // where readers look for shared flags
		cmd, _, _ := root.Find(strings.Fields(path))
		describeCommands(cmd, homes)
	}
	want := describeCommands(root, homes)
	if *update {
		if err := os.WriteFile(file, []byte(prose+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(listed, want); diff != "" {
		t.Errorf("%s is stale; run '%s':\n%s", file, remedy, diff)
	}
}

// describeCommands gives a section to each command under cmd that holds no others.
// A flag's row stands under the first command that has it, which homes records.
func describeCommands(cmd *cobra.Command, homes map[string]string) (text string) {
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			text += describeCommands(child, homes)
		}
	}
	if cmd.HasSubCommands() {
		return text
	}
	name := strings.TrimPrefix(cmd.CommandPath(), "fovea ")
	var rows string
	shared := map[string][]string{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		row := describeFlag(f)
		if home, known := homes[row]; known && home != name {
			shared[home] = append(shared[home], "`--"+f.Name+"`")
		} else {
			homes[row], rows = name, rows+row
		}
	})
	text = fmt.Sprintf("\n### %s\n\n`%s`: %s.\n", name, strings.TrimSuffix(cmd.UseLine(), " [flags]"), asText(cmd.Short))
	if rows != "" {
		text += "\n| Flag | Meaning |\n|---|---|\n" + rows
	}
	if len(shared) > 0 {
		text += "\n"
	}
	for _, home := range slices.Sorted(maps.Keys(shared)) {
		text += fmt.Sprintf("As in [%s](#%s): %s.\n", home, strings.ReplaceAll(home, " ", "-"), strings.Join(shared[home], ", "))
	}
	return text
}

// describeFlag has pflag word the row, so that it reads as --help does.
func describeFlag(f *pflag.Flag) string {
	var alone pflag.FlagSet
	alone.AddFlag(f)
	form, meaning, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "  ")
	return fmt.Sprintf("| `%s` | %s |\n", form, asText(strings.TrimSpace(meaning)))
}

var asText = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`).Replace
