package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/eval"
)

func newEvalCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "eval",
		Short:   "Answer benchmarks, score the answers and compare runs",
		Example: "  fovea eval score gqa --predictions answers.jsonl --references testdev_balanced_questions.json",
	},
		append(evalCommands(), newScoreCommand(), newCompareCommand())...,
	)
}

// sourceFlags say where a benchmark's files are.
type sourceFlags struct{ eval.Source }

func (f *sourceFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.References, "references", nil, "a `file` or folder of the benchmark's questions or labels; repeat it for several")
	flags.StringVar(&f.Images, "images", "", "the `folder` of the images, unless they are in or beside the references")
	flags.StringVar(&f.Split, "split", "", "the `name` of the split to take, where the files hold several")
	flags.IntVar(&f.Limit, "limit", 0, "take only the first `N` questions")
}
