//go:build cgo

package main

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/internal/model"
)

func newMergeCommand() *cobra.Command {
	var options model.MergeOptions
	cmd := &cobra.Command{
		Use:   "merge --adapter DIR --out DIR",
		Short: "Add an adapter to its base, as a checkpoint that transformers loads",
		Long: `Add an adapter to its base's weights, and write them with the base's tokenizer and settings to a new folder.

The sums are made in float32 and rounded once. The base and the adapter are left as they are.`,
		Example: "  fovea model merge --adapter runs/sft --out merged",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			debug.SetGCPercent(10) // the heap is mostly one shard, and garbage would double it
			merged, err := model.Merge(cmd.Context(), options, cmd.ErrOrStderr())
			if err == nil {
				describeMerge(cmd.OutOrStdout(), options.Out, merged)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Adapter, "adapter", "", "the `folder` of the adapter, or of its run (required)")
	flags.StringVar(&options.Model, "model", "", "the base: a Hugging Face `name` or a folder (default the one that the adapter records)")
	flags.StringVar(&options.Out, "out", "", "a new `folder` to write (required)")
	flags.StringVar(&options.DType, "dtype", "auto", "auto, float32, bfloat16 or float16; auto is the base's")
	flags.BoolVar(&options.WithoutResampler, "without-resampler", false, "leave out the adapter's resampler, which transformers has no place for")
	for _, name := range []string{"adapter", "out"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

func describeMerge(w io.Writer, out string, merged model.Merged) {
	const muchLost = 0.05
	fmt.Fprintf(w, "Changed %d tensors. Rounding lost %.1f%% of the update, and %.1f%% in the worst tensor.\n", merged.Changed, 100*merged.Lost, 100*merged.MostLost)
	if merged.MostLost > muchLost {
		fmt.Fprintln(w, "To keep all of it, merge with --dtype float32.")
	}
	for _, note := range merged.Notes {
		fmt.Fprintln(w, note)
	}
	fmt.Fprintln(w, "Model:", out)
}
