//go:build cgo

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/fovea-vlm/fovea/internal/cluster"
	"github.com/fovea-vlm/fovea/train"
)

func newTrainCommand() *cobra.Command {
	switchCommand := newRoleCommand(train.Switch, "Train the adapter that answers, or refuses with clues when it must look again")
	return group(&cobra.Command{
		Use:     "train",
		Short:   "Train a LoRA adapter",
		Example: switchCommand.Example,
	}, switchCommand,
		newRoleCommand(train.Proposal, "Train the adapter that finds a region from a clue, and boxes in it"),
		newRoleCommand(train.Seg, "Train the adapter that draws masks, with SAM's mask decoder"),
		newRoleCommand(train.Align, "Train the projector and the resampler on captions, with the decoder frozen"),
		newRoleCommand(train.SFT, "Fine-tune on conversations"),
		newTrainFASTCommand(),
	)
}

func newRoleCommand(role train.Role, short string) *cobra.Command {
	var config train.Config
	var configFile string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   string(role),
		Short: short,
		Long: short + `.

Flags override the config file, which overrides the defaults. Where two defaults are given, the
first is the paper's, for models of 3B weights or more, and the second is for smaller ones.
The same command run again resumes the run.`,
		Example: fmt.Sprintf("  fovea train %s --model %s --data data --out runs/%[1]s", role, smallModel),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			resolved, err := resolveConfig(cmd, role, configFile, config)
			if err != nil {
				return err
			}
			if dryRun {
				return previewRun(cmd, resolved)
			}
			outliveClosedPipes()
			if place, err := cluster.FromEnvironment(); err == nil && place.Size == 1 && resolved.Nproc > 1 {
				return launchRanks(cmd.Context(), resolved, cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			result, err := train.Run(cmd.Context(), resolved, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			printRun(cmd, result)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Model, "model", "", "a Hugging Face `name` or a folder (required)")
	flags.StringArrayVar(&config.Data, "data", nil, "a dataset's `folder`; repeat to mix several (required)")
	flags.StringVar(&config.Out, "out", "", "the run's `folder` (required)")
	flags.StringVar(&configFile, "config", "", "a YAML `file` of settings, such as a run's config.yaml")
	flags.StringVar(&config.Images, "images", "", "the `folder` that the datasets' images have moved to")
	flags.StringVar(&config.InitAdapter, "init-adapter", "", "go on from the adapter in this `folder`")
	flags.IntVar(&config.Steps, "steps", 0, "optimizer steps, over as many epochs as they need")
	flags.IntVar(&config.Epochs, "epochs", 0, "passes over the data, when --steps is not given (default 1)")
	flags.IntVar(&config.BatchSize, "batch-size", 0, "samples in an optimizer step (default 128 or 8)")
	flags.Float64Var(&config.LR, "lr", 0, "LoRA's peak learning rate (default 2e-4 or 4e-4)")
	flags.Float64Var(&config.ProjectorLR, "projector-lr", 0, "the projector's; 0 freezes it (default 2e-5)")
	flags.IntVar(&config.Rank, "rank", 0, "LoRA's rank (default 128 or 16)")
	flags.Float64Var(&config.Alpha, "alpha", 0, "LoRA's alpha (default twice the rank)")
	flags.Float64Var(&config.Dropout, "dropout", 0, "dropout on LoRA's input (default 0.05 or 0)")
	flags.IntVar(&config.MaxLength, "max-length", 0, "the most tokens in a sample, with its images (default 2048)")
	flags.BoolVar(&config.SplitImages, "split-images", false, "show each image in detail, in tiles or at its own size (default true for sft)")
	flags.IntVar(&config.SaveEvery, "save-every", 0, "steps between checkpoints (default 500)")
	flags.IntVar(&config.ValidateEvery, "validate-every", 0, "steps between validations (default only after the last)")
	flags.Uint64Var(&config.Seed, "seed", 0, "the seed of the first weights, the order and the dropout")
	flags.BoolVar(&config.SkipInvalid, "skip-invalid", false, "leave out bad rows instead of failing")
	flags.IntVar(&config.KeepCheckpoints, "keep-checkpoints", 0, "how many of the last checkpoints to keep (default 2)")
	flags.IntVar(&config.Nproc, "nproc", 0, "ranks to start on this machine, one for each GPU; 1 also stays out of a torchrun or Slurm job")
	flags.Float64Var(&config.RankTimeout, "rank-timeout", 0, "`seconds` to wait for a rank that hangs (default 900)")
	flags.Float64Var(&config.MemoryGB, "memory-gb", 0, "the memory of each rank to plan for (default what is free)")
	flags.BoolVar(&dryRun, "dry-run", false, "check the input, and print the memory plan, the trained weights and one row")
	switch role {
	case train.Seg:
		flags.StringVar(&config.SAM, "sam", "", "SAM's `name` or folder, or none to draw on the model's own features (default facebook/sam-vit-huge or none)")
		flags.Lookup("lr").Usage = "the peak learning rate of LoRA and the mask decoder (default 3e-4 or 4e-4)"
		flags.Lookup("projector-lr").Usage = "the projector's (default 0, which freezes it)"
		flags.Lookup("steps").Usage += " (default 10000, or one epoch)"
	case train.Align:
		flags.BoolVar(&config.Resampler, "resampler", false, "train a resampler for close-ups (default true)")
		flags.Lookup("lr").Usage = "the peak learning rate (default 1e-3)"
		flags.Lookup("projector-lr").Usage = "the projector's; 0 freezes it (default as --lr)"
		flags.Lookup("batch-size").Usage = "samples in an optimizer step (default 256 or 16)"
		for _, loraOnly := range []string{"rank", "alpha", "dropout"} {
			flags.Lookup(loraOnly).Hidden = true
		}
	}
	addDeviceFlags(flags, &config.Device, &config.DType)
	return cmd
}

// outliveClosedPipes lets a run save after Ctrl-C, which also ends the reader of a pipe that its progress goes to.
func outliveClosedPipes() { signal.Ignore(syscall.SIGPIPE) }

func previewRun(cmd *cobra.Command, config train.Config) error {
	preview, err := train.DryRun(cmd.Context(), config, cmd.ErrOrStderr())
	if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), preview)
	}
	return err
}

// launchRanks runs this program once for each rank, on settings that are already resolved.
func launchRanks(ctx context.Context, config train.Config, stdout, stderr io.Writer) error {
	settings, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp("", "fovea-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if _, err := file.Write(settings); cmp.Or(err, file.Close()) != nil {
		return fmt.Errorf("cannot write the ranks' settings to %s", file.Name())
	}
	return cluster.Launch(ctx, config.Nproc, []string{"train", string(config.Role), "--config", file.Name()}, stdout, stderr)
}

func printRun(cmd *cobra.Command, result train.Result) {
	if result.Adapter == "" {
		return
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Adapter:", result.Adapter)
	if result.Validation != nil {
		fmt.Fprintln(cmd.OutOrStdout(), "Final", result.Validation)
	}
}

// resolveConfig layers the file and then the flags that were given over the defaults. The defaults depend
// on the model, which either of them may name, so the layers are applied once to find it and once more.
func resolveConfig(cmd *cobra.Command, role train.Role, file string, flagged train.Config) (config train.Config, err error) {
	var given map[string]any
	text, err := yaml.Marshal(flagged)
	if err = cmp.Or(err, yaml.Unmarshal(text, &given)); err != nil {
		return config, err
	}
	maps.DeleteFunc(given, func(key string, _ any) bool { return !cmd.Flags().Changed(strings.ReplaceAll(key, "_", "-")) })
	applyLayers := func() (err error) {
		if file != "" {
			err = config.ReadFile(file)
		}
		return cmp.Or(err, config.Override(given))
	}

	if err := applyLayers(); err != nil {
		return config, err
	}
	if config.Model == "" || len(config.Data) == 0 || config.Out == "" {
		return config, errors.New("--model, --data and --out are required, as flags or in the config file")
	}
	if config, err = train.Defaults(cmd.Context(), role, config.Model, cmd.ErrOrStderr()); err != nil {
		return config, err
	}
	if err := applyLayers(); err != nil {
		return config, err
	}
	if config.Role != role {
		return config, fmt.Errorf("%s has role %q, and this command trains %q", file, config.Role, role)
	}
	return config, nil
}
