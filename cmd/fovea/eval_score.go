package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/eval"
)

func newScoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "score BENCHMARK",
		Short: "Score a model's answers by a benchmark's official rule",
		Long: `Score a model's answers by a benchmark's official rule. A question with no answer counts as wrong.

The predictions may be a run's folder, LLaVA's answer file, VLMEvalKit's sheet as TSV, or the benchmark's own format.
A run needs no --references, and nor do predictions that carry their labels.

Benchmarks: ` + strings.Join(eval.Names(), ", ") + ".",
		Example: `  fovea eval score gqa --predictions answers.jsonl --references testdev_balanced_questions.json
  fovea eval score mme --predictions results --json`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: eval.Names(),
	}
	var from sourceFlags
	from.add(cmd.Flags())
	var judge judgeFlags
	judge.add(cmd.Flags())
	paths := cmd.Flags().StringArray("predictions", nil, "a `file` or folder of answers; repeat it for several")
	submission := cmd.Flags().String("submission", "", "write what the benchmark's server or official scorer takes into this `folder`")
	verdicts := cmd.Flags().Bool("verdicts", false, "with --json, include each question's verdict")
	show := addJSONFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		benchmark, err := eval.Find(args[0])
		if err != nil {
			return err
		}
		if len(*paths) == 0 {
			return errors.New("name the answers to score with --predictions")
		}
		options, err := judge.options(benchmark, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		set, err := benchmark.LoadFor(cmd.Context(), from.Source, *paths...)
		if err != nil {
			return err
		}
		defer set.Close()
		predictions, err := set.ReadPredictions(cmd.Context(), *paths...)
		if err != nil {
			return err
		}
		if *submission != "" {
			if err := submit(cmd.ErrOrStderr(), set, *submission, predictions); err != nil || !set.Labelled {
				return err
			}
		}
		result, err := set.Score(cmd.Context(), predictions, options)
		if err != nil {
			return err
		}
		if !*verdicts {
			result.Verdicts = nil
		}
		return show(printedResult{result})
	}
	return cmd
}

func submit(log io.Writer, set *eval.Set, dir string, predictions []eval.Prediction) error {
	name, err := set.WriteSubmission(dir, predictions)
	switch {
	case err != nil:
		return err
	case name == "":
		return fmt.Errorf("%s has no format for submissions", set.Title)
	}
	fmt.Fprintln(log, "Wrote", filepath.Join(dir, name))
	return nil
}

type printedResult struct{ eval.Result }

func (r printedResult) Print(w io.Writer) error {
	_, err := io.WriteString(w, r.String())
	return err
}
