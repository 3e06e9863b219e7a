package main

import (
	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/inspect"
)

func newStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stats DIR",
		Short:   "Count a dataset's kinds, sources and classes, and measure its images, objects and text",
		Example: "  fovea dataset stats data",
	}
	show := addJSONFlag(cmd)
	readsDataset(cmd, func(d *dataset.Dataset) error {
		stats, err := inspect.Summarize(cmd.Context(), d, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return show(stats)
	})
	return cmd
}
