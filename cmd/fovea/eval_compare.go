package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/eval/compare"
	"github.com/fovea-vlm/fovea/internal/report"
)

func newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare [NAME=]RUN...",
		Short: "Set evaluation runs side by side, in Markdown and on a page",
		Long: `Print the scores of runs with 95% intervals, their paired differences from each benchmark's first run, and their costs.
FAST's runs also get the share and score of each system, their ablations, and a replay of every threshold.
The page adds charts, and wrong answers with links to their evidence, which goes into a folder beside it.`,
		Example: `  fovea eval compare runs/pope-direct runs/pope-fast
  fovea eval compare LLaVA=runs/gqa-direct FAST=runs/gqa-fast LLaVA=runs/mme-direct FAST=runs/mme-fast --out tables.html`,
		Args: cobra.MinimumNArgs(1),
	}
	var page report.ComparisonPage
	flags := cmd.Flags()
	flags.StringVar(&page.Path, "out", "compare.html", "the HTML `file` to write, or \"\" for none")
	flags.IntVar(&page.Examples, "examples", 20, "the most wrong answers of each run on the page")
	flags.StringVar(&page.Images, "images", "", "the `folder` of the questions' images, if they have moved")
	seed := flags.Uint64("seed", 0, "the seed of the bootstrap, and of the choice of wrong answers")
	show := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if page.Examples < 0 {
			return errors.New("--examples must be at least 0")
		}
		if err := checkOutput(page.Path, nil); err != nil {
			return err
		}
		runs, err := openRuns(cmd, args)
		if err != nil {
			return err
		}
		comparison, err := compare.New(cmd.Context(), runs, *seed)
		if err != nil {
			return err
		}
		if err := show(printedComparison{comparison}); err != nil || page.Path == "" {
			return err
		}
		page.Log = cmd.ErrOrStderr()
		if err := page.Save(cmd.Context(), comparison); err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", page.Path)
		return nil
	}
	return cmd
}

type printedComparison struct{ *compare.Comparison }

func (c printedComparison) Print(w io.Writer) error {
	_, err := io.WriteString(w, report.ComparisonMarkdown(c.Comparison))
	return err
}

// openRuns reports every run that cannot be read. A folder whose own name holds "=" is taken whole.
func openRuns(cmd *cobra.Command, args []string) ([]*compare.Run, error) {
	runs, faults := make([]*compare.Run, len(args)), make([]error, len(args))
	for i, arg := range args {
		name, dir, named := strings.Cut(arg, "=")
		if _, err := os.Stat(arg); !named || err == nil {
			name, dir = "", arg
		}
		if runs[i], faults[i] = compare.Open(cmd.Context(), dir); faults[i] == nil {
			runs[i].Name = name
		}
	}
	return runs, errors.Join(faults...)
}
