//go:build cgo

package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/model"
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
	flags.StringVar(&d.out, "out", "", "the `folder` to work in (default out/demo, or out/demo-NAME for --coco NAME.json)")
	flags.StringVar(&d.coco, "coco", "", "a COCO instances `file` to use instead of drawn scenes")
	flags.StringVar(&d.images, "images", "", "the `folder` that holds its images")
	d.cmd.MarkFlagsRequiredTogether("coco", "images")
	return d.cmd
}

func (d *demo) run() error {
	m, err := model.Open(d.cmd.Context(), d.model, d.cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	encoderSize := strconv.Itoa(m.Preprocessor.Size)
	m.Close()

	if d.out == "" {
		d.out = filepath.Join("out", "demo")
		if d.coco != "" {
			d.out += "-" + strings.TrimSuffix(filepath.Base(d.coco), filepath.Ext(d.coco))
		}
	}
	scenes, data, run := filepath.Join(d.out, "scenes"), filepath.Join(d.out, "data"), filepath.Join(d.out, "switch")
	var commands [][]string
	if d.coco == "" {
		d.coco, d.images = filepath.Join(scenes, "instances.json"), filepath.Join(scenes, "images")
		commands = append(commands, []string{"dataset", "scenes", "--count", demoScenes, "--out", scenes})
	}
	commands = append(commands,
		[]string{"dataset", "build", "switch", "--source", "coco=" + d.coco, "--images", d.images,
			"--rows", demoRows, "--val-share", "0.15", "--encoder-size", encoderSize, "--out", data},
		[]string{"train", "switch", "--model", d.model, "--data", data, "--epochs", demoEpochs, "--out", run},
	)
	for _, arguments := range commands {
		if err := d.fovea(arguments...); err != nil {
			return err
		}
	}
	return d.ask(data, run)
}

// ask puts two held-out questions to the adapter: the first that should be answered, and the first
// that should be refused with a clue.
func (d *demo) ask(data, run string) error {
	built, err := dataset.Open(data)
	if err != nil {
		return err
	}
	for _, refuses := range []bool{false, true} {
		for row, err := range built.Rows(dataset.Val) {
			if err != nil {
				return err
			}
			question, expected := row.Messages[0].Text(), row.Messages[1].Text()
			if row.Kind.Refuses() != refuses || refuses && !strings.Contains(expected, "\n") {
				continue
			}
			if err := d.fovea("infer", "--adapter", run, "--image", row.Images[0].Path, "--question", question); err != nil {
				return err
			}
			fmt.Fprintf(d.cmd.OutOrStdout(), "(a held-out %s row, labelled %q)\n", row.Kind, expected)
			break
		}
	}
	return nil
}

// fovea shows a command and runs it.
func (d *demo) fovea(arguments ...string) error {
	shown := "fovea"
	for _, argument := range arguments {
		if strings.ContainsAny(argument, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
			argument = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
		}
		shown += " " + argument
	}
	fmt.Fprintf(d.cmd.OutOrStdout(), "\n$ %s\n", shown)
	root := newRoot()
	root.SetArgs(arguments)
	return root.ExecuteContext(d.cmd.Context())
}
