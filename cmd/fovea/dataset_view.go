package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/inspect"
)

func newViewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "view DIR",
		Short:   "Draw a sample of a dataset's rows on one HTML page",
		Long:    "Write a page that needs no other file, with a random sample of each kind of row: its images, boxes, masks and conversation.",
		Example: "  fovea dataset view data --kind tiny --rows 20",
	}
	var options inspect.ViewOptions
	flags := cmd.Flags()
	out := flags.String("out", "gallery.html", "the `file` to write, outside the dataset")
	flags.IntVar(&options.Rows, "rows", 50, "the most rows of each kind")
	flags.StringVar((*string)(&options.Kind), "kind", "", "show only this `kind` of row")
	flags.StringVar(&options.Source, "source", "", "show only rows from this source `format`, such as coco")
	flags.StringVar((*string)(&options.Split), "split", "", "show only this `split`: train or val")
	flags.Uint64Var(&options.Seed, "seed", 0, "the seed of the sample")
	readsDataset(cmd, func(d *dataset.Dataset) error {
		if err := checkGalleryPath(*out, d.Dir); err != nil {
			return err
		}
		var page bytes.Buffer
		options.Log = cmd.ErrOrStderr()
		rows, err := inspect.View(cmd.Context(), &page, d, options)
		if err != nil {
			return err
		}
		if err := renameio.WriteFile(*out, page.Bytes(), 0o666); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s to %s (%s)\n", english.Plural(rows, "row", ""), *out, humanize.Bytes(uint64(page.Len())))
		return nil
	})
	return cmd
}

// checkGalleryPath requires a file in a folder that exists. A dataset that held it could no longer be replaced.
func checkGalleryPath(out, datasetDir string) error {
	if info, err := os.Stat(out); out == "" || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--out must name a file, and %q does not", out)
	}
	folder, folderErr := realPath(filepath.Dir(out))
	root, rootErr := realPath(datasetDir)
	if err := cmp.Or(folderErr, rootErr); err != nil {
		return fmt.Errorf("cannot write %s: %w", out, err)
	}
	if within, err := filepath.Rel(root, folder); err == nil && filepath.IsLocal(within) {
		return fmt.Errorf("%s is inside the dataset, which could then not be replaced; name another place with --out", out)
	}
	return nil
}

// realPath returns an absolute path without links. Those of the working folder go first, since ".." follows them.
func realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = working + string(filepath.Separator) + path
	}
	return filepath.EvalSymlinks(path)
}
