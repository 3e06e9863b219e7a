package main

import (
	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
)

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --source llava=PATH --images DIR --out DIR",
		Short: "Import conversations about images",
		Long: `Import conversations: llava, sharegpt or seal in JSON or JSON Lines, or Hugging Face parquet.

Every row goes to the train split unless --val-share is given.`,
		Example: "  fovea dataset import --source llava=chat.json --images photos --out chat-data",
	}
	var options dataset.Options
	writesDataset(cmd, &options, func(cmd *cobra.Command) (*dataset.Dataset, error) {
		return dataset.Import(cmd.Context(), options)
	})
	return cmd
}
