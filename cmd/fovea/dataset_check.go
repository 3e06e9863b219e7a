package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/inspect"
	"github.com/fovea-vlm/fovea/dataset/source"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "List every bad record in a dataset",
		Long: `Read every row and decode every image, and list each fault by file, row and id. Any fault is an error.

It checks ids, turns, images, boxes, masks, [SEG] tokens, refusals, the manifest's counts, and that no image is in both splits.`,
		Example: "  fovea dataset check data",
	}
	show := addJSONFlag(cmd)
	readsDataset(cmd, func(d *dataset.Dataset) error {
		report, err := inspect.Check(cmd.Context(), d, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if err := show(report); err != nil || len(report.Findings) == 0 {
			return err
		}
		if report.Reasons[source.MissingImage] > 0 && !cmd.Flags().Changed("images") {
			return errors.New("the dataset has faults. If its images have moved, name their folder with --images")
		}
		return errors.New("the dataset has faults")
	})
	return cmd
}
