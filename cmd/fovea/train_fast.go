//go:build cgo

package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/train"
)

func newTrainFASTCommand() *cobra.Command {
	var file, model, out string
	var nproc int
	cmd := &cobra.Command{
		Use:   "fast --config FILE.yaml",
		Short: "Build FAST's three datasets and train its three adapters",
		Long: `Build the switch, proposal and seg datasets, and train an adapter on each, into OUT/adapters.
The same command run again skips what is finished, and resumes the rest. The least config is:

  model: ` + smallModel + `
  out: fast
  data:
    sources: [coco=instances_train2017.json]
    images: train2017

The keys under data and train apply to all three. Under switch, proposal or seg, they apply to that one.`,
		Example: "  fovea train fast --config fast.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, err := train.ReadPlan(file)
			if err != nil {
				return err
			}
			plan.Model, plan.Out = cmp.Or(model, plan.Model), cmp.Or(out, plan.Out)
			if nproc != 0 {
				plan.Train = maps.Collect(maps.All(plan.Train))
				plan.Train["nproc"] = nproc
			}
			plan.Launch = func(ctx context.Context, config train.Config) error {
				return launchRanks(ctx, config, cmd.ErrOrStderr(), cmd.ErrOrStderr())
			}
			outliveClosedPipes()
			adapters, err := plan.Run(cmd.Context(), cmd.ErrOrStderr(), func(_ string, result train.Result) { printRun(cmd, result) })
			if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Adapters:", adapters)
			return nil
		},
	}
	cmd.Flags().StringVar(&file, "config", "", "the YAML `file` (required)")
	cmd.Flags().StringVar(&model, "model", "", "a Hugging Face `name` or a folder, in place of the file's")
	cmd.Flags().StringVar(&out, "out", "", "the `folder` to work in, in place of the file's")
	cmd.Flags().IntVar(&nproc, "nproc", 0, "ranks to train each adapter with on this machine, one for each GPU")
	cobra.CheckErr(cmd.MarkFlagRequired("config"))
	return cmd
}
