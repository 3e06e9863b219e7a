package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
)

func newBuildSwitchCommand() *cobra.Command {
	return asksQuestions(dataset.BuildSwitch, &cobra.Command{
		Use:   "switch --source coco=PATH --images DIR --out DIR",
		Short: "Build the data that teaches a model when to ask for a closer look",
		Long: `Build FAST's switch data from annotated images, and from questions about them.

Some rows answer a question about plainly visible objects. As many refuse the same questions on
images where an object is absent or tiny (under 20x20 pixels at the encoder's size), or is named
only by its use; they name that object and give a clue to where it may be. Evidence rows give the
final answer from what a closer look found.`,
		Example: "  fovea dataset build switch --source coco=instances_train2017.json --images train2017 --rows 100000 --out switch-data\n" +
			"  fovea dataset build switch --source gqa=questions.json,with=graphs.json --images gqa/images --checker llava-hf/llava-1.5-7b-hf --out gqa-data",
	})
}

func newBuildDirectCommand() *cobra.Command {
	return asksQuestions(dataset.BuildDirect, &cobra.Command{
		Use:   "direct --source coco=PATH --images DIR --out DIR",
		Short: "Build the control for FAST: the switch data's questions, answered outright",
		Long: `Build the data of a model to compare FAST with.

Given the options of "build switch", it holds the same questions on the same images and splits,
each with its final answer. A question that the switch data asks twice is here once, so there are
fewer rows than --rows.`,
		Example: "  fovea dataset build direct --source coco=instances_train2017.json --images train2017 --rows 100000 --out direct-data",
	})
}

// asksQuestions gives cmd the options of switch data, and has it run build.
func asksQuestions(build func(context.Context, dataset.SwitchOptions) (*dataset.Dataset, error), cmd *cobra.Command) *cobra.Command {
	var options dataset.SwitchOptions
	addBuildFlags(cmd, &options.Options, &options.Rows, &options.EncoderSize, "eight")
	cmd.Flags().Float64Var(&options.EvidenceShare, "evidence-share", dataset.DefaultEvidenceShare, "the share of template rows that answer from a chain of evidence")
	cmd.Flags().Float64Var(&options.IndirectShare, "indirect-share", dataset.DefaultIndirectShare, "the share of template rows that name an object by its use")
	writesDataset(cmd, &options.Options, func(cmd *cobra.Command) (*dataset.Dataset, error) { return build(cmd.Context(), options) })
	return callsModels(cmd, &options.Models, false)
}
