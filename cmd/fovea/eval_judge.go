package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/infer/remote"
)

// judgeFlags say who grades the answers that no rule can.
type judgeFlags struct {
	given eval.Options
	url   string
}

func (f *judgeFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.given.JudgeName, "judge", "", "the `model` that grades answers, for mmvet, mathvista, charxiv and seekworld")
	flags.StringVar(&f.url, "judge-url", "", "the OpenAI-compatible `endpoint` that serves it; its key is in FOVEA_JUDGE_KEY")
	flags.StringVar(&f.given.JudgePrompt, "judge-prompt", "", "the authors' Python `file` that holds the judge's prompt, or the prompt as plain text")
	flags.StringVar(&f.given.Grades, "grades", "", "a `file` of the grades or extractions that a judge gave before")
	flags.IntVar(&f.given.Requests, "requests", eval.DefaultRequests, "how many requests the judge gets at once")
}

// options makes no connection, so a command can call it before long work.
func (f *judgeFlags) options(benchmark *eval.Benchmark, log io.Writer) (eval.Options, error) {
	options := f.given
	options.Log = log
	switch {
	case !benchmark.Judged && options.JudgeName+options.Grades != "":
		return options, fmt.Errorf("%s is scored by rule, and takes no --judge or --grades", benchmark.Name)
	case options.Requests < 1:
		return options, fmt.Errorf("--requests is %d, and must be at least 1", options.Requests)
	case options.JudgeName == "" && (f.url != "" || options.JudgePrompt != ""):
		return options, errors.New("--judge-url and --judge-prompt need --judge")
	case options.JudgeName == "":
		return options, nil
	case f.url == "":
		return options, errors.New("--judge needs --judge-url")
	}
	client, err := remote.New(remote.Options{URL: f.url, Model: options.JudgeName, APIKey: apiKey("judge", f.url), Log: log})
	options.Judge, options.JudgeCache = client, f.url+" "+options.JudgeName
	return options, err
}
