package main

import (
	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
)

func newBuildProposalCommand() *cobra.Command {
	var options dataset.ProposalOptions
	cmd := &cobra.Command{
		Use:   "proposal --source coco=PATH --images DIR --out DIR",
		Short: "Build the data that teaches a model where to look, and to box what it finds",
		Long: `Build FAST's proposal data from annotated images, and from questions about them.

Region rows show the whole image with a question and a clue, and answer with a window to look in.
Box rows show that window, and answer with a box for each instance in it, or with "none".`,
		Example: "  fovea dataset build proposal --source coco=instances_train2017.json --images train2017 --out proposal-data",
	}
	addBuildFlags(cmd, &options.Options, &options.Rows, &options.EncoderSize, "ten")
	cmd.Flags().Float64Var(&options.BoxStep, "box-step", 0, "grow target boxes to a grid of this share of the crop, which small models learn from faster")
	showsRegions(cmd, &options.Options, &options.RegionSize, func(cmd *cobra.Command) (*dataset.Dataset, error) {
		return dataset.BuildProposal(cmd.Context(), options)
	})
	return callsModels(cmd, &options.Models, true)
}

func newBuildSegCommand() *cobra.Command {
	var options dataset.SegOptions
	cmd := &cobra.Command{
		Use:   "seg --source coco=PATH --images DIR --out DIR",
		Short: "Build the data that teaches a model to give masks",
		Long: `Build FAST's seg data from outlines, label maps, and phrases or questions with masks.

Segment rows ask for the mask of a class in the whole image. Box-mask rows show a region and ask
for the mask of the instance at a box. With the options of "build proposal", the regions are the same.`,
		Example: "  fovea dataset build seg --source coco=instances_train2017.json --images train2017 --out seg-data",
	}
	addBuildFlags(cmd, &options.Options, &options.Rows, &options.EncoderSize, "four")
	return showsRegions(cmd, &options.Options, &options.RegionSize, func(cmd *cobra.Command) (*dataset.Dataset, error) {
		return dataset.BuildSeg(cmd.Context(), options)
	})
}

// showsRegions gives cmd the options that proposal and seg data share, and has it run build.
func showsRegions(cmd *cobra.Command, options *dataset.Options, regionSize *float64, build func(*cobra.Command) (*dataset.Dataset, error)) *cobra.Command {
	cmd.Flags().Float64Var(regionSize, "region-size", dataset.DefaultRegionSize, "the side of the smallest region, as a share of the image's")
	writesDataset(cmd, options, build)
	return cmd
}
