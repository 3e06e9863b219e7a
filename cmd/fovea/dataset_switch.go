package main

import (
	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
)

func newBuildSwitchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "switch --source coco=PATH --images DIR --out DIR",
		Short: "Build the data that teaches a model when to ask for a closer look",
		Long: `Build FAST's switch data from COCO instance annotations.

Half the rows answer a question about plainly visible objects. The other half refuse the same
questions on images where an object is absent or tiny (under 20x20 pixels at the encoder's size),
name that object, and give a clue to where it may be.`,
		Example: "  fovea dataset build switch --source coco=instances_train2017.json --images train2017 --rows 100000 --out switch-data",
	}
	options := dataset.SwitchOptions{Options: dataset.Options{ValShare: 0.05}}
	cmd.Flags().IntVar(&options.Rows, "rows", 0, "rows in both splits together (default about six for each image)")
	cmd.Flags().IntVar(&options.EncoderSize, "encoder-size", 336, "the long side at which objects are measured; 0 for source pixels")
	writesDataset(cmd, &options.Options, func(cmd *cobra.Command) (*dataset.Dataset, error) {
		return dataset.BuildSwitch(cmd.Context(), options)
	})
	return cmd
}
