package main

import (
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/remote"
)

// modelFlags name the models that a builder calls on.
type modelFlags struct {
	writer, writerURL, checker, checkerURL string
	lama, locator                          string
	local                                  localModels
}

// callsModels gives a command that writes a dataset the flags of its models, and has it open them first.
func callsModels(cmd *cobra.Command, models *dataset.Models, locates bool) *cobra.Command {
	f, flags := &modelFlags{}, cmd.Flags()
	flags.StringVar(&f.writer, "writer", "", "a `model` that writes questions, descriptions and clues from captions and boxes")
	flags.StringVar(&f.writerURL, "writer-url", "", "the OpenAI-compatible `endpoint` that serves it; its key is in FOVEA_WRITER_KEY")
	flags.Float64Var(&models.WrittenShare, "written-share", dataset.DefaultWrittenShare, "the writer's share of the rows")
	flags.StringVar(&f.checker, "checker", "", "keep a question only if this `model` gets it right, and then wrong with its objects erased")
	flags.StringVar(&f.checkerURL, "checker-url", "", "the OpenAI-compatible `endpoint` that serves it; its key is in FOVEA_CHECKER_KEY")
	flags.StringVar(&f.lama, "lama", "", "erase with this LaMa TorchScript `file`, and not with the built-in fill")
	if locates {
		flags.StringVar(&f.locator, "locator", "", "a local `model` whose relevance maps give regions to questions that have no boxes")
	}
	flags.IntVar(&models.Requests, "requests", dataset.DefaultRequests, "how many images the models work on at once")
	f.local.addFlags(flags)

	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		defer f.local.close()
		if err := f.open(cmd, models); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

func (f *modelFlags) open(cmd *cobra.Command, models *dataset.Models) (err error) {
	for flag, needed := range map[string]string{"writer-url": "writer", "written-share": "writer", "checker-url": "checker", "lama": "checker"} {
		if cmd.Flags().Changed(flag) && !cmd.Flags().Changed(needed) {
			return fmt.Errorf("--%s needs --%s", flag, needed)
		}
	}
	if f.writer != "" && models.WrittenShare != 0 {
		if models.Writer, err = f.generator(cmd, "writer", f.writer, f.writerURL); err != nil {
			return err
		}
	}
	if f.checker != "" {
		if models.Checker, err = f.generator(cmd, "checker", f.checker, f.checkerURL); err != nil {
			return err
		}
	}
	if f.lama != "" {
		if models.Eraser, err = f.local.eraser(f.lama); err != nil {
			return err
		}
	}
	if f.locator != "" {
		models.Locator, err = f.local.locator(cmd, f.locator)
	}
	return err
}

func (f *modelFlags) generator(cmd *cobra.Command, part, name, endpoint string) (*dataset.Model[infer.Generator], error) {
	if endpoint == "" {
		return f.local.generator(cmd, name)
	}
	client, err := remote.New(remote.Options{URL: endpoint, Model: name, APIKey: apiKey(part, endpoint), Log: cmd.ErrOrStderr()})
	return &dataset.Model[infer.Generator]{Name: name, Identity: endpoint + " " + name, Runner: client}, err
}

// apiKey returns the key for a model's endpoint. OpenAI's own goes to no other host.
func apiKey(part, endpoint string) string {
	key := os.Getenv("FOVEA_" + strings.ToUpper(part) + "_KEY")
	if address, err := url.Parse(endpoint); key == "" && err == nil && address.Scheme == "https" && address.Host == "api.openai.com" {
		return os.Getenv("OPENAI_API_KEY")
	}
	return key
}
