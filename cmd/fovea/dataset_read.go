package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/inspect"
)

// readsDataset has cmd open the dataset that its argument names, and run read on it.
func readsDataset(cmd *cobra.Command, read func(*dataset.Dataset) error) {
	images := cmd.Flags().String("images", "", "the `folder` that the dataset's images have moved to")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		d, err := dataset.Open(args[0])
		if err != nil {
			return err
		}
		if *images != "" {
			if info, err := os.Stat(*images); err != nil || !info.IsDir() {
				return fmt.Errorf("the images folder %s does not exist or is not a folder", *images)
			}
			d.MoveImages(*images)
		}
		return read(d)
	}
}

type printer interface{ Print(io.Writer) error }

// addJSONFlag returns a function that prints a result for people, or as JSON if the flag is given.
func addJSONFlag(cmd *cobra.Command) func(printer) error {
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	return func(result printer) error {
		if *asJSON {
			return inspect.PrintJSON(cmd.OutOrStdout(), result)
		}
		return result.Print(cmd.OutOrStdout())
	}
}
