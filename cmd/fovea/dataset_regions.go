package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
)

func newBuildProposalCommand() *cobra.Command {
	return showsRegions(dataset.BuildProposal, "ten", &cobra.Command{
		Use:   "proposal --source coco=PATH --images DIR --out DIR",
		Short: "Build the data that teaches a model where to look, and to box what it finds",
		Long: `Build FAST's proposal data from COCO instance annotations.

Region rows show the whole image with a question and a clue, and answer with a window to look in.
Box rows show that window, and answer with a box for each instance in it, or with "none".`,
		Example: "  fovea dataset build proposal --source coco=instances_train2017.json --images train2017 --out proposal-data",
	})
}

func newBuildSegCommand() *cobra.Command {
	build := func(ctx context.Context, options dataset.ProposalOptions) (*dataset.Dataset, error) {
		return dataset.BuildSeg(ctx, dataset.SegOptions(options))
	}
	return showsRegions(build, "four", &cobra.Command{
		Use:   "seg --source coco=PATH --images DIR --out DIR",
		Short: "Build the data that teaches a model to give masks",
		Long: `Build FAST's seg data from COCO instance annotations with outlines.

Segment rows ask for the mask of a class in the whole image. Box-mask rows show a region and ask
for the mask of the instance at a box. With the options of "build proposal", the regions are the same.`,
		Example: "  fovea dataset build seg --source coco=instances_train2017.json --images train2017 --out seg-data",
	})
}

// showsRegions gives cmd the options that proposal and seg data share, and has it run build.
func showsRegions(build func(context.Context, dataset.ProposalOptions) (*dataset.Dataset, error), usualRows string, cmd *cobra.Command) *cobra.Command {
	options := dataset.ProposalOptions{Options: dataset.Options{ValShare: dataset.DefaultValShare}}
	addSizeFlags(cmd, &options.Rows, &options.EncoderSize, usualRows)
	cmd.Flags().Float64Var(&options.RegionSize, "region-size", dataset.DefaultRegionSize, "the side of the smallest region, as a share of the image's")
	writesDataset(cmd, &options.Options, func(cmd *cobra.Command) (*dataset.Dataset, error) { return build(cmd.Context(), options) })
	return cmd
}
