//go:build cgo

package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// The demo's size, chosen to finish within minutes on two cores.
const (
	demoScenes = "64"
	demoRows   = "400"
	demoEpochs = "2"
)

// A demo is the main job, as the commands that a user would type.
type demo struct {
	cmd                      *cobra.Command
	model, out, coco, images string
	encoderSize              int
}

func newDemoCommand() *cobra.Command {
	var d demo
	d.cmd = &cobra.Command{
		Use:   "demo",
		Short: "Build a small switching dataset, train a switch adapter on it, and ask it two questions",
		Example: `  fovea demo
  fovea demo --coco instances_val2017.json --images val2017 --out out/coco`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return d.run() },
	}
	flags := d.cmd.Flags()
	flags.StringVar(&d.model, "model", smallModel, "a Hugging Face `name` or a folder")
	flags.StringVar(&d.out, "out", "", "the `folder` to work in (default out/demo, with the names of another model or source)")
	flags.StringVar(&d.coco, "coco", "", "a COCO instances `file` to use instead of drawn scenes")
	flags.StringVar(&d.images, "images", "", "the `folder` that holds its images")
	flags.IntVar(&d.encoderSize, "encoder-size", 0, "the size at which objects are judged tiny (default the model's)")
	d.cmd.MarkFlagsRequiredTogether("coco", "images")
	return d.cmd
}

func (d *demo) run() error {
	if !d.cmd.Flags().Changed("encoder-size") {
		m, err := model.Open(d.cmd.Context(), d.model, d.cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		d.encoderSize = m.Preprocessor.Size
		m.Close()
	}
	d.out = cmp.Or(d.out, d.defaultFolder())
	scenes, data, run := filepath.Join(d.out, "scenes"), filepath.Join(d.out, "data"), filepath.Join(d.out, "switch")
	if d.coco == "" {
		d.coco, d.images = filepath.Join(scenes, "instances.json"), filepath.Join(scenes, "images")
		if err := d.fovea("dataset", "scenes", "--count", demoScenes, "--out", scenes); err != nil {
			return err
		}
	}
	err := d.fovea("dataset", "build", "switch", "--source", "coco="+d.coco, "--images", d.images,
		"--rows", demoRows, "--val-share", "0.15", "--encoder-size", strconv.Itoa(d.encoderSize), "--out", data)
	if err != nil {
		return err
	}
	questions, err := heldOutPair(data)
	if err != nil {
		return err
	}
	if err := d.fovea("train", "switch", "--model", d.model, "--data", data, "--epochs", demoEpochs, "--out", run); err != nil {
		return err
	}
	for _, row := range questions {
		if err := d.fovea("infer", "--adapter", run, "--image", row.Images[0].Path, "--question", row.Messages[0].Text()); err != nil {
			return err
		}
		fmt.Fprintf(d.cmd.OutOrStdout(), "(a held-out %s row, labelled %q)\n", row.Kind, row.Messages[1].Text())
	}
	return nil
}

// defaultFolder keeps demos on other models or data apart, since a folder serves one run.
func (d *demo) defaultFolder() string {
	name := "demo"
	if d.model != smallModel {
		name += "-" + filepath.Base(d.model)
	}
	if d.coco != "" {
		name += "-" + strings.TrimSuffix(filepath.Base(d.coco), filepath.Ext(d.coco))
	}
	return filepath.Join("out", name)
}

// heldOutPair returns a dataset's first validation row that should be answered, and its first that
// should be refused with a clue.
func heldOutPair(data string) ([]dataset.Example, error) {
	built, err := dataset.Open(data)
	if err != nil {
		return nil, err
	}
	var rows []dataset.Example
	for row, err := range built.Rows(dataset.Val) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	answered := slices.IndexFunc(rows, func(row dataset.Example) bool { return !row.Kind.Refuses() })
	refused := slices.IndexFunc(rows, func(row dataset.Example) bool {
		refusal, _ := protocol.ParseRefusal(row.Messages[1].Text())
		return len(refusal.Clues) > 0
	})
	if answered < 0 || refused < 0 {
		return nil, fmt.Errorf("the val split of %s lacks an answer or a refusal with a clue: use more images", data)
	}
	return []dataset.Example{rows[answered], rows[refused]}, nil
}

// fovea shows a command and runs it.
func (d *demo) fovea(arguments ...string) error {
	shown := []string{"$ fovea"}
	for _, argument := range arguments {
		if strings.ContainsAny(argument, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
			argument = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
		}
		shown = append(shown, argument)
	}
	fmt.Fprintf(d.cmd.OutOrStdout(), "\n%s\n", strings.Join(shown, " "))
	root := newRoot()
	root.SetArgs(arguments)
	return root.ExecuteContext(d.cmd.Context())
}
