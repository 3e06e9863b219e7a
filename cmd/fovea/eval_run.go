//go:build cgo

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/eval/run"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

type evalRunFlags struct {
	methodFlags
	source  sourceFlags
	judge   judgeFlags
	options run.Options
	shard   string
	// answering are the flags that change the answers, which a run records.
	answering *pflag.FlagSet
}

func newEvalRunCommand() *cobra.Command {
	f := &evalRunFlags{answering: pflag.NewFlagSet("", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "run BENCHMARK",
		Short: "Answer a benchmark's questions, and score them",
		Long: `Answer a benchmark's questions into a folder, write the submission file if it has one, and score them if the labels are there.
The same command run again resumes the run.

Benchmarks: ` + strings.Join(eval.Names(), ", ") + ".",
		Example: `  fovea eval run pope --model llava-hf/llava-1.5-7b-hf --references pope/coco --images val2014 --out runs/pope
  fovea eval run gqa --method fast --adapter adapters --references testdev_balanced_questions.json --images gqa/images --device cuda:0,cuda:1 --out runs/gqa`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: eval.Names(),
	}
	flags := cmd.Flags()
	flags.SortFlags, f.answering.SortFlags = false, false
	f.addModelFlags(flags)
	f.addMethodFlag(flags)
	f.source.add(flags)
	flags.StringVar(&f.options.Out, "out", "", "the run's `folder` (required)")
	flags.StringVar(&f.shard, "shard", "0/1", "answer only the `K/N`th part, from 0; the last of the N to end scores the run")
	flags.BoolVar(&f.options.SkipInvalid, "skip-invalid", false, "count questions whose images cannot be read as wrong, instead of failing")
	f.answering.BoolVar(&f.options.Ranked, "likelihood", false, "choose the option with the highest mean log-probability, as the tools of seed and vstar do")
	f.addAnswerFlags(f.answering)
	f.answering.Lookup("max-tokens").Usage, f.answering.Lookup("max-tokens").DefValue = "the most tokens in an answer (default the benchmark's)", "0"
	flags.AddFlagSet(f.answering)
	f.judge.add(flags)
	show := addJSONFlag(cmd)
	cmd.MarkFlagsOneRequired("model", "adapter")
	cobra.CheckErr(cmp.Or(cmd.MarkFlagRequired("out"), cmd.MarkFlagRequired("references")))
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		outcome, err := f.run(cmd, args[0])
		if outcome.Submission != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", filepath.Join(f.options.Out, outcome.Submission))
		}
		switch {
		case errors.Is(err, eval.ErrNeedsJudge):
			return fmt.Errorf("%w\nThe answers are in %s. Run the same command with a judge to score them", err, f.options.Out)
		case err != nil:
			return err
		case outcome.Unanswered > 0:
			fmt.Fprintf(cmd.ErrOrStderr(), "This shard is done. The others have %d questions to go.\n", outcome.Unanswered)
		case outcome.Result != nil:
			outcome.Result.Verdicts = nil
			return show(printedResult{*outcome.Result})
		}
		return nil
	}
	return cmd
}

func (f *evalRunFlags) check(flags *pflag.FlagSet, b *eval.Benchmark) error {
	if flags.Lookup("max-tokens").DefValue = strconv.Itoa(b.MaxTokens); !flags.Changed("max-tokens") {
		f.maxTokens = b.MaxTokens
	}
	var rest string
	if read, _ := fmt.Sscanf(f.shard, "%d/%d%s", &f.options.Shard, &f.options.Shards, &rest); read != 2 || f.options.Shards < 1 {
		return fmt.Errorf("--shard %s is not K/N, such as 0/4", f.shard)
	}
	if b.Segments { // the seg adapter alone may be forced too, so the flag loses its "fast:" mark
		flags.Lookup("force-mask").Usage = ""
	}
	switch err := f.methodFlags.check(flags, b.Segments); {
	case err != nil:
		return err
	case f.options.Ranked && (!b.Ranks || f.method != "direct"):
		return errors.New("--likelihood needs --method direct, and a benchmark whose official tool ranks options: seed or vstar")
	}
	return nil
}

func (f *evalRunFlags) run(cmd *cobra.Command, name string) (outcome run.Outcome, err error) {
	ctx := cmd.Context()
	benchmark, err := eval.Find(name)
	if err != nil {
		return outcome, err
	}
	if err := f.check(cmd.Flags(), benchmark); err != nil {
		return outcome, err
	}
	scoring, err := f.judge.options(benchmark, cmd.ErrOrStderr())
	if err != nil {
		return outcome, err
	}
	record := f.record()
	set, err := benchmark.Load(ctx, record.Source)
	if err != nil {
		return outcome, err
	}
	defer set.Close()
	f.options.Log = cmd.ErrOrStderr()
	r, err := run.Open(ctx, set, f.options)
	if err != nil {
		return outcome, err
	}
	defer r.Close()
	err = f.withMethod(cmd, func(method infer.Generator, model *engine.Engine) (err error) {
		if benchmark.Segments && !model.HasAdapter("seg") {
			return fmt.Errorf("%s asks for masks, which need a seg adapter", benchmark.Title)
		}
		if record.Weights, err = model.Digest(); err != nil {
			return err
		}
		record.Model = model.Name()
		return r.Answer(ctx, record, func(ctx context.Context, q eval.Question, images []image.Image) (eval.Prediction, error) {
			if f.options.Ranked {
				return f.rank(ctx, model, q, images)
			}
			return f.predict(ctx, method, model, benchmark, q, images)
		}, f.atOnce(model))
	})
	if err != nil {
		return outcome, err
	}
	return r.Finish(ctx, scoring)
}

// record has absolute paths, so that the run can be scored and compared from any folder.
func (f *evalRunFlags) record() eval.Record {
	absolute := func(paths ...string) (all []string) {
		for _, path := range paths {
			if whole, err := filepath.Abs(path); err == nil && path != "" {
				path = whole
			}
			all = append(all, path)
		}
		return all
	}
	record := eval.Record{Source: f.source.Source, Method: f.method, Adapters: absolute(f.engine.Adapters...), Settings: map[string]string{}}
	record.Source.References, record.Source.Images = absolute(record.Source.References...), absolute(record.Source.Images)[0]
	f.answering.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.Join(list.GetSlice(), ",")
		}
		if flag.Changed && (value != flag.DefValue || flag.Name == "threshold") {
			record.Settings[flag.Name] = value
		}
	})
	return record
}

func (f *evalRunFlags) predict(ctx context.Context, method infer.Generator, model *engine.Engine, b *eval.Benchmark, q eval.Question, images []image.Image) (p eval.Prediction, err error) {
	request := f.requestOf(q.Messages, images)
	request.Seed ^= uint64(crc32.ChecksumIEEE([]byte(q.ID))) << 32 // so that questions draw apart, in any order
	if q.Segments && f.method == "direct" && model.HasAdapter("seg") {
		if request.Adapter = "seg"; f.fast.options.ForceMask {
			request.Opening = &infer.Opening{Text: protocol.MaskReply}
		}
	}
	result, err := method.Generate(ctx, request)
	if err != nil {
		return p, err
	}
	if f.method == "fast" {
		p.System = int(fast.One) // as a question without one image is
	}
	var evidence any
	switch details := result.Details.(type) {
	case cofft.Result:
		evidence = withoutTokens(details)
	case fast.Result:
		if details.CoFFT != nil {
			details.CoFFT = new(withoutTokens(*details.CoFFT))
		}
		details.PromptTokenIDs, details.TokenIDs, details.LogProbs, details.MaskPNG = nil, nil, nil, nil
		evidence, p.System, p.SlowProbability = details, int(details.System), &details.SlowProbability
	}
	p.Answer, p.Seconds = result.Answer, result.Timings.Device
	p.PromptTokens, p.GeneratedTokens = result.Spent()
	p.FLOPs = 6 * float64(p.GeneratedTokens) * float64(model.Weights())
	if b.Name == "dataset" && len(request.Images) > 0 { // the one whose answers may be boxes
		p.Frame = frameOf(model, request)
	}
	if len(result.Masks) > 0 {
		p.Mask = new(mask.Union(result.Masks[0], result.Masks[1:]...))
	}
	if evidence != nil {
		p.Evidence, err = json.Marshal(evidence)
	}
	return p, err
}

// frameOf returns what the model's first picture covers, in shares of the view that it shows.
func frameOf(model *engine.Engine, request infer.Request) *chat.Box {
	view := request.Images[0].Bounds()
	if box := chat.ImageParts(request.Messages)[0].Box; box != nil {
		view = box.Pixels(view)
	}
	return new(model.Frame(view).In(geom.Of(view)))
}

func withoutTokens(result cofft.Result) cofft.Result {
	result.PromptTokenIDs, result.TokenIDs, result.LogProbs = nil, nil, nil
	for _, step := range result.Steps {
		for i := range step.Candidates {
			step.Candidates[i].TokenIDs = nil
		}
	}
	return result
}

// rank shows the model the question alone, and takes the option that it finds likeliest.
func (f *evalRunFlags) rank(ctx context.Context, model *engine.Engine, q eval.Question, images []image.Image) (eval.Prediction, error) {
	means, seconds, err := model.Likelihoods(ctx, f.requestOf([]chat.Message{chat.Ask(len(images), q.Stem)}, images), q.Options)
	if err != nil {
		return eval.Prediction{}, err
	}
	if len(means) == 0 || slices.ContainsFunc(means, math.IsNaN) {
		return eval.Prediction{}, errors.New("it has no options, or their likelihoods are not finite")
	}
	return eval.Prediction{Answer: q.Replies[slices.Index(means, slices.Max(means))], Seconds: seconds}, nil
}
