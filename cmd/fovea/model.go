//go:build cgo

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/internal/model"
)

func newModelCommand() *cobra.Command {
	inspect := newInspectCommand()
	return group(&cobra.Command{Use: "model", Short: "Inspect and make base models", Example: inspect.Example}, inspect, newAssembleCommand(), newMergeCommand())
}

func newAssembleCommand() *cobra.Command {
	var parts model.Parts
	var out string
	cmd := &cobra.Command{
		Use:   "assemble --vision M --text M --out DIR",
		Short: "Join an image encoder and a language model into a new LLaVA",
		Long: `Join an image encoder (CLIP, SigLIP or DINOv2) and a Llama into a checkpoint in transformers' LLaVA layout.

The projector between them is random, so train it with 'fovea train align' before anything else.`,
		Example: "  fovea model assemble --vision facebook/dinov2-small --text HuggingFaceTB/SmolLM2-135M-Instruct --out base",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := model.Assemble(cmd.Context(), parts, out, cmd.ErrOrStderr()); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Model:", out)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&parts.Vision, "vision", "", "the image encoder: a Hugging Face `name` or a folder (required)")
	flags.StringVar(&parts.Text, "text", "", "the language model: a Hugging Face `name` or a folder (required)")
	flags.StringVar(&out, "out", "", "a new `folder` to write (required)")
	flags.IntVar(&parts.ImageSize, "image-size", 0, "the side of the square that DINOv2 sees (default its preprocessor's)")
	flags.Uint64Var(&parts.Seed, "seed", 0, "the seed of the projector's weights")
	for _, name := range []string{"vision", "text", "out"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}
