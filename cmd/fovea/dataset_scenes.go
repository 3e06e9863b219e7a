package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset/scenes"
)

func newScenesCommand() *cobra.Command {
	var (
		out     string
		options scenes.Options
	)
	cmd := &cobra.Command{
		Use:   "scenes --out DIR",
		Short: "Draw cartoon scenes with COCO annotations, to try Fovea on",
		Long: `Draw cartoon scenes into DIR/images, and annotate them in DIR/instances.json.

Each scene has three large objects, and most have a tiny ball, kite or flower beside one of them.`,
		Example: "  fovea dataset scenes --out scenes --count 80",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.Draw(cmd.Context(), out); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Drew %d scenes in %s\n", options.Count, out)
			return nil
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `folder` to write; earlier scenes there are replaced (required)")
	cmd.Flags().IntVar(&options.Count, "count", 80, "the number of scenes")
	cmd.Flags().Float64Var(&options.Scale, "scale", 1, "enlarge the 640x480 image and all in it but the tiny object, up to 8 times")
	cmd.Flags().Uint64Var(&options.Seed, "seed", 0, "the seed of every random choice")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}
