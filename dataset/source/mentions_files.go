package source

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/textfile"
)

// mentioningFiles holds the images that were given as files, and the files that may mention others.
type mentioningFiles struct {
	images, files []string
	entered       map[string]bool // folders, since links may lead in a circle
}

// add lists a file of any kind, or a folder's images and Parquet files at any depth.
func (l *mentioningFiles) add(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		err = l.enter(ctx, path)
	case IsImageName(path):
		path, err = filepath.Abs(path)
		l.images = append(l.images, path)
	default:
		l.files = append(l.files, path)
	}
	return cmp.Or(err, ctx.Err())
}

func (l *mentioningFiles) enter(ctx context.Context, folder string) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(folder)
	if err != nil || l.entered[target] {
		return err
	}
	l.entered[target] = true
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if err == nil && !strings.HasPrefix(entry.Name(), ".") && (IsImageName(path) || isListName(path) || leadsToFolder(path)) {
			err = l.add(ctx, path)
		}
	}
	return err
}

// isListName leaves out .txt, since in a folder that is more often a licence than a list of names.
func isListName(path string) bool {
	return slices.Contains([]string{".json", ".jsonl", ".tsv", ".parquet"}, textfile.Ext(path))
}

func leadsToFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
