package main

import (
	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
)

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --source llava=PATH --images DIR --out DIR",
		Short: "Import conversations about images",
		Long: `Import LLaVA conversations from a JSON array or from JSON Lines.

Every row goes to the train split unless --val-share is given.`,
		Example: "  fovea dataset import --source llava=chat.json --images photos --out chat-data",
	}
	var options dataset.Options
	writesDataset(cmd, &options, func(cmd *cobra.Command) (*dataset.Dataset, error) {
		return dataset.Import(cmd.Context(), options)
	})
	return cmd
}
