// Package table streams the rows of Parquet and TSV files, whatever their columns.
//
// A cell is a string, []byte, int64, float64, bool, []any, map[string]any or nil. It shares no
// memory with the reader, and may be kept.
package table

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Row is one row of a table.
type Row struct {
	File  string
	Place string // "row 3" in Parquet, and "line 7" in a TSV
	Cells map[string]any
}

// A Choice says which columns to read. It is asked about each plain value, by the names of the column
// and the fields that hold it: [image bytes] or [texts user]. Lists add no name. A nil Choice takes all.
type Choice func(names []string) bool

func (c Choice) takes(names ...string) bool { return c == nil || c(names) }

// EachParquet visits the rows of a Parquet file, or of a folder's files in name order. Columns that are not
// chosen are not read from disk. An error from visit ends the stream. Errors name the file.
//
// A map is a list of {key, value}. Times and decimals come as they are stored, without their unit or scale.
func EachParquet(ctx context.Context, path string, choose Choice, visit func(Row) error) error {
	paths, err := parquetFiles(path)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := readParquet(ctx, path, choose, visit); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// IsParquetName reports whether a file's extension is Parquet's.
func IsParquetName(name string) bool { return strings.EqualFold(filepath.Ext(name), ".parquet") }

func parquetFiles(path string) (paths []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); IsParquetName(name) && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s has no .parquet files; name the folder that holds them directly", path)
	}
	return paths, err
}
