package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/export"
)

var exporters = map[string]func(context.Context, *dataset.Dataset, export.Options) (export.Summary, error){
	"llava": export.LLaVA,
	"seal":  export.SEAL,
}

func newExportCommand() *cobra.Command {
	var (
		format  string
		options export.Options
	)
	cmd := &cobra.Command{
		Use:   "export DIR --out FILE.json",
		Short: "Write a dataset for LLaVA's or SEAL's own trainer",
		Long: `Write one split of a dataset as the JSON that LLaVA or V*'s SEAL trains on.

Crops and embedded images become files in a folder beside it. Rows that the format
cannot hold, or holds only in part, are counted by reason.

SEAL's loader opens six files with fixed names in one folder. Give the export one of
them, such as GQA_data.json, and put [] in any of the others that you lack.`,
		Example: "  fovea dataset export data/switch --format seal --out seal/GQA_data.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			write := exporters[strings.ToLower(format)]
			if write == nil {
				return fmt.Errorf("unknown format %q; use llava or seal", format)
			}
			d, err := dataset.Open(args[0])
			if err != nil {
				return err
			}
			options.Log = cmd.ErrOrStderr()
			summary, err := write(cmd.Context(), d, options)
			switch {
			case errors.Is(err, export.ErrNoRows):
				return fmt.Errorf("%w as %s: %s", err, format, dataset.Tally(summary.Skipped))
			case errors.Is(err, fs.ErrNotExist):
				return fmt.Errorf("%w\nIf the images have moved, give their folder with --images", err)
			case err == nil:
				printExportSummary(cmd.OutOrStdout(), options.Out, summary)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "llava", "llava or seal")
	flags.StringVar(&options.Out, "out", "", "the JSON `file` to write (required)")
	flags.StringVar((*string)(&options.Split), "split", string(dataset.Train), "train or val")
	flags.StringVar(&options.Images, "images", "", "the `folder` that holds the images, if they have moved")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func printExportSummary(w io.Writer, out string, summary export.Summary) {
	fmt.Fprintf(w, "Wrote %d rows to %s\n", summary.Rows, out)
	if summary.NewImages > 0 {
		fmt.Fprintf(w, "  new images: %d in %s\n", summary.NewImages, summary.NewFolder)
	}
	if len(summary.Changed) > 0 {
		fmt.Fprintf(w, "  changed: %s\n", dataset.Tally(summary.Changed))
	}
	if len(summary.Skipped) > 0 {
		fmt.Fprintf(w, "  left out: %s\n", dataset.Tally(summary.Skipped))
	}
	fmt.Fprintf(w, "Give the trainer --image_aspect_ratio pad --image_folder %s\n", summary.ImageFolder)
}
