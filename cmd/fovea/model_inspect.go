//go:build cgo

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/internal/model"
)

func newInspectCommand() *cobra.Command {
	var name string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "inspect M",
		Short:   "Say what a checkpoint is, whether it is supported, and how much memory it needs",
		Long:    "Describe a Hugging Face model or a folder. Of a name, only the settings are downloaded. An unsupported model is an error.",
		Example: "  fovea model inspect " + smallModel,
		Args: func(cmd *cobra.Command, args []string) error {
			if name != "" {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			facts, err := model.Inspect(cmd.Context(), append(args, name)[0])
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(facts)
			}
			return describeModel(cmd.OutOrStdout(), facts)
		},
	}
	cmd.Flags().StringVar(&name, "model", "", "the model's `name` or folder, in place of M")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func describeModel(out io.Writer, f model.Facts) error {
	const textTokens, rank = 1024, 128
	const trainedBytes = 4 * 4 // a weight, its gradient and two moments
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) { fmt.Fprintf(table, name+"\t"+format+"\n", args...) }
	memory := func(name string, values int) {
		row(name, "%s in 16 bits, %s in float32", humanize.Bytes(uint64(2*values)), humanize.Bytes(uint64(4*values)))
	}
	checked := map[bool]string{true: "and every tensor fits", false: "by its settings; the weights were not fetched"}
	row("Model", "%s", f.Name)
	row("Family", "%s, in the %s layout", f.Family, f.Layout)
	row("Supported", "yes, %s", checked[f.WeightsChecked])
	row("Decoder", "%s, %d layers of width %d, a context of %s tokens, prompt %s", f.Decoder, f.Layers, f.Width, humanize.Comma(int64(f.Context)), f.PromptFormat)
	row("Images", "%d tokens for one tile of %d pixels, and %s for a %dx%d photo in detail",
		f.TokensPerTile, f.TileSize, humanize.Comma(int64(f.PhotoTokens)), model.UsualPhoto.X, model.UsualPhoto.Y)
	memory(humanize.SIWithDigits(float64(f.Weights), 1, "")+" weights", f.Weights)
	memory(fmt.Sprintf("With a cache for that photo and %d tokens", textTokens), f.Weights+f.CachePerToken*(f.PhotoTokens+textTokens))
	row(fmt.Sprintf("Training LoRA of rank %d", rank), "%s more than the weights, and then activations", humanize.Bytes(uint64(trainedBytes*rank*f.LoRAPerRank)))
	return table.Flush()
}
