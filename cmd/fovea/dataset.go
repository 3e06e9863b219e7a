package main

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
)

func newDatasetCommand() *cobra.Command {
	switchCommand, importCommand := newBuildSwitchCommand(), newImportCommand()
	build := group(&cobra.Command{
		Use:     "build",
		Short:   "Build a dataset from annotated images",
		Long:    "Build a dataset from annotated images.\n\nFormats: " + strings.Join(source.Formats(false), ", ") + ".",
		Example: switchCommand.Example,
	}, switchCommand, newBuildProposalCommand(), newBuildSegCommand(), newBuildDirectCommand())
	return group(&cobra.Command{
		Use:     "dataset",
		Short:   "Build, import, inspect and export datasets",
		Example: switchCommand.Example + "\n" + importCommand.Example,
	}, build, importCommand, newScenesCommand(), newCheckCommand(), newStatsCommand(), newViewCommand(), newExportCommand())
}

// addBuildFlags gives cmd the flags of every builder, whose images get the usual number of rows by default.
func addBuildFlags(cmd *cobra.Command, options *dataset.Options, rows, encoderSize *int, usual string) {
	options.ValShare = dataset.DefaultValShare
	cmd.Flags().BoolVar(&options.IgnoreSplits, "ignore-splits", false, "also train on images that their source marks as val or test")
	cmd.Flags().IntVar(rows, "rows", 0, "rows in both splits together (default about "+usual+" for each image)")
	cmd.Flags().IntVar(encoderSize, "encoder-size", 336, "the long side at which objects are measured; 0 for source pixels")
}

// writesDataset gives cmd the flags that every dataset is made with, and has it run write and
// print a summary. The values already in options are the defaults.
func writesDataset(cmd *cobra.Command, options *dataset.Options, write func(*cobra.Command) (*dataset.Dataset, error)) {
	var sources []string
	flags := cmd.Flags()
	flags.StringArrayVar(&sources, "source", nil, "what to read, as `FORMAT=PATH`[,images=DIR][,with=FILE][,weight=W]; repeat for more (required)")
	flags.StringVar(&options.Images, "images", "", "the `folder` that holds the images of sources that name none")
	flags.StringArrayVar(&options.Exclude, "exclude", nil, "a benchmark's `file`, folder or FORMAT=PATH, whose images are left out; repeat for more")
	flags.StringVar(&options.Out, "out", "", "the `folder` to write; an earlier dataset there is replaced (required)")
	flags.Float64Var(&options.ValShare, "val-share", options.ValShare, "the share of images in the val split, from 0 to 1")
	flags.Uint64Var(&options.Seed, "seed", 0, "the seed of every random choice")
	flags.BoolVar(&options.SkipInvalid, "skip-invalid", false, "leave out bad records instead of failing")
	flags.BoolVar(&options.EmbedImages, "embed-images", false, "store the images in the Parquet files")
	for _, name := range []string{"source", "out"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}

	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, text := range sources {
			spec, err := source.ParseSpec(text)
			if err != nil {
				return err
			}
			options.Sources = append(options.Sources, spec)
		}
		options.Log = cmd.ErrOrStderr()
		// Annotations are most of the heap and stay to the end, so Go's usual doubling would only waste memory.
		defer debug.SetGCPercent(debug.SetGCPercent(60))
		written, err := write(cmd)
		if _, invalid := errors.AsType[*dataset.InvalidError](err); invalid {
			return fmt.Errorf("%w\nNothing was written. Fix them, or leave them out with --skip-invalid", err)
		}
		if err != nil {
			return err
		}
		printDatasetSummary(cmd.OutOrStdout(), written)
		return nil
	}
}

func printDatasetSummary(w io.Writer, d *dataset.Dataset) {
	fmt.Fprintf(w, "Wrote %d rows to %s\n", d.Manifest.Rows(), d.Dir)
	for _, split := range []dataset.Split{dataset.Train, dataset.Val} {
		counts := d.Manifest.Counts[split]
		fmt.Fprintf(w, "  %s: %d rows, %d images", split, counts.Rows, counts.Images)
		if len(counts.Kinds) > 0 {
			fmt.Fprintf(w, " (%s)", dataset.Tally(counts.Kinds))
		}
		fmt.Fprintln(w)
	}
	if r := d.Manifest.Records; r.Used < r.Read {
		fmt.Fprintf(w, "  records: %d read, %d used, %d not needed, %d rejected\n", r.Read, r.Used, r.Unused, r.Read-r.Used-r.Unused)
	}
	if len(d.Manifest.Rejected) > 0 {
		fmt.Fprintf(w, "  rejected: %s\n", dataset.Tally(d.Manifest.Rejected))
	}
}
