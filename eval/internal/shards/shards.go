// Package shards reads the predictions in a run's folder, which has a file for each shard.
package shards

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/internal/textfile"
)

// Each streams the predictions, since with their evidence they can be far larger than what is kept.
// It passes over a last line that a kill has torn, or that another process is still writing.
func Each(ctx context.Context, dir string, visit func(eval.Prediction)) error {
	files, err := fs.Glob(os.DirFS(dir), eval.PredictionFiles)
	if err != nil {
		return err
	}
	for _, file := range files {
		err := textfile.Read(ctx, filepath.Join(dir, file), func(text io.Reader) error {
			decoder := jsontext.NewDecoder(text)
			for record := 1; ; record++ {
				var p eval.Prediction
				if err := json.UnmarshalDecode(decoder, &p); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
					return nil
				} else if err != nil {
					return fmt.Errorf("record %d: %w", record, err)
				}
				visit(p)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
