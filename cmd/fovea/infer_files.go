//go:build cgo

package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/report"
)

// outputFiles are what an answer is written to, beside standard output. An empty path is not wanted.
type outputFiles struct{ report, mask string }

func (f outputFiles) check(images []string) error {
	if f.mask != "" && filepath.Clean(f.mask) == filepath.Clean(f.report) {
		return errors.New("--mask and --report name the same file")
	}
	return errors.Join(checkOutput(f.report, images), checkOutput(f.mask, images))
}

func (f outputFiles) write(log io.Writer, request infer.Request, result infer.Result) error {
	return errors.Join(f.writeMask(log, request, result), f.writeReport(request, result))
}

// writeMask saves the union of an answer's masks.
func (f outputFiles) writeMask(log io.Writer, request infer.Request, result infer.Result) error {
	if f.mask == "" {
		return nil
	}
	if len(result.Masks) == 0 {
		fmt.Fprintf(log, "The answer has no mask, so %s is empty.\n", f.mask)
	}
	size := request.Images[0].Bounds().Size()
	picture, err := mask.Union(mask.FromGray(&image.Gray{}, size.Y, size.X), result.Masks...).PNG()
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.mask, picture, 0o666)
}

func (f outputFiles) writeReport(request infer.Request, result infer.Result) error {
	if f.report == "" {
		return nil
	}
	var page bytes.Buffer
	if err := report.Write(&page, request.Images[0], request.Messages[len(request.Messages)-1].Text(), result.Details); err != nil {
		return err
	}
	return renameio.WriteFile(f.report, page.Bytes(), 0o666)
}
