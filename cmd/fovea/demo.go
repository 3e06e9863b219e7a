//go:build cgo

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/model"
)

const demoScenes = "40"

// demoPlan is sized to finish within a quarter of an hour on two cores.
const demoPlan = `model: %q
out: %q
data:
  sources: [%q]
  images: %q
  encoder_size: %d
  val_share: 0.1
train: {lr: 1e-3, projector_lr: 1e-4}
switch:
  data: {rows: 320, indirect_share: 0}
proposal:
  data: {rows: 320, box_step: 0.1}
  train: {generated_rows: 8}
seg:
  data: {rows: 120}
  train: {batch_size: 2, projector_lr: 0}
`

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
		Short: "Train FAST's three adapters on a few scenes, answer in both systems, and write a report",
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
	if err := d.train(); err != nil {
		return err
	}
	return d.ask()
}

func (d *demo) path(names ...string) string { return filepath.Join(d.out, filepath.Join(names...)) }

func (d *demo) train() error {
	if d.coco == "" {
		d.coco, d.images = d.path("scenes", "instances.json"), d.path("scenes", "images")
		if err := d.fovea("dataset", "scenes", "--count", demoScenes, "--out", d.path("scenes")); err != nil {
			return err
		}
	}
	plan := fmt.Appendf(nil, demoPlan, d.model, d.out, "coco="+d.coco, d.images, d.encoderSize)
	if err := errors.Join(os.MkdirAll(d.out, 0o777), os.WriteFile(d.path("demo.yaml"), plan, 0o666)); err != nil {
		return err
	}
	return d.fovea("train", "fast", "--config", d.path("demo.yaml"))
}

func (d *demo) ask() error {
	easy, hard, err := heldOutPair(d.path("data", "switch"))
	if err != nil {
		return err
	}
	for _, ask := range []struct {
		question
		flags []string
	}{
		{easy, nil},
		{question{easy.image, "Segment the " + easy.object + ".", "", ""}, []string{"--mask", d.path("mask.png")}},
		{hard, []string{"--system", "1"}},
		{hard, []string{"--system", "2", "--report", d.path("report.html")}},
	} {
		arguments := []string{"infer", "--method", "fast", "--adapter", d.path("adapters"), "--image", ask.image, "--question", ask.text}
		if err := d.fovea(append(arguments, ask.flags...)...); err != nil {
			return err
		}
		if ask.answer != "" {
			fmt.Fprintf(d.cmd.OutOrStdout(), "(a held-out question, whose answer is %q)\n", ask.answer)
		}
	}
	fmt.Fprintf(d.cmd.OutOrStdout(), "\nOpen %s to see the chain of evidence.\n", d.path("report.html"))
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

type question struct{ image, text, object, answer string }

// heldOutPair returns a switch set's first validation question that one look settles, and its first
// about a tiny object, or else an absent one.
func heldOutPair(data string) (easy, hard question, err error) {
	built, err := dataset.Open(data)
	if err != nil {
		return easy, hard, err
	}
	byKind := map[dataset.Kind][]question{}
	for row, err := range built.Rows(dataset.Val) {
		if err != nil {
			return easy, hard, err
		}
		byKind[row.Kind] = append(byKind[row.Kind], question{row.Images[0].Path, row.Messages[0].Text(), row.Objects[0].Name, row.Messages[1].Text()})
	}
	for _, refused := range slices.Concat(byKind[dataset.Tiny], byKind[dataset.Absent]) {
		for _, final := range byKind[dataset.Evidence] {
			if final.image == refused.image && strings.HasSuffix(final.text, refused.text) && byKind[dataset.Positive] != nil {
				refused.answer = final.answer
				return byKind[dataset.Positive][0], refused, nil
			}
		}
	}
	return easy, hard, fmt.Errorf("the val split of %s lacks an easy question or a hard one: use more images", data)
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
