package main

import "github.com/spf13/cobra"

func newDatasetCommand() *cobra.Command {
	return group(&cobra.Command{Use: "dataset", Short: "Build and import datasets"})
}
