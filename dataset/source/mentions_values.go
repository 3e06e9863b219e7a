package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/internal/table"
	"github.com/fovea-vlm/fovea/internal/textfile"
)

// A valueVisitor takes a string or bytes, with the nearest key or column above it. Numbers come as strings.
type valueVisitor func(key string, value any) error

// eachValue visits a file's values at any depth, in the format that its extension gives.
func eachValue(ctx context.Context, path string, columns table.Choice, visit valueVisitor) error {
	switch textfile.Ext(path) {
	case ".parquet":
		return table.EachParquet(ctx, path, columns, func(row table.Row) error { return placed(row.Place, walkCell("", row.Cells, visit)) })
	case ".tsv":
		return table.EachTSV(ctx, path, columns, func(row table.Row) error { return placed(row.Place, walkSheetRow(row, visit)) })
	case ".txt":
		return textfile.Read(ctx, path, func(text io.Reader) error {
			return eachLine(text, func(place string, line []byte) error { return placed(place, visitListed(string(line), visit)) })
		})
	}
	return readJSON(ctx, path, func(text io.Reader) error {
		dec := lenientDecoder(text)
		for dec.PeekKind() != 0 {
			if err := walkJSON(dec, "", true, visit); err != nil {
				return err
			}
		}
		if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
			return fmt.Errorf("not JSON, nor named .parquet, .tsv or .txt: %w", err)
		}
		return nil
	})
}

func placed(place string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}

// walkJSON visits what the next value holds, under wanted keys. A key that is an image's name is a value too.
func walkJSON(dec *jsontext.Decoder, key string, wanted bool, visit valueVisitor) error {
	switch dec.PeekKind() {
	case '[':
		return eachItem(dec, jsontext.BeginArray, func() error { return walkJSON(dec, key, wanted, visit) })
	case '{':
		return eachItem(dec, jsontext.BeginObject, func() error {
			token, err := dec.ReadToken()
			if err != nil {
				return err
			}
			key := token.String()
			if IsImageName(key) {
				if err := visit("", key); err != nil {
					return err
				}
			}
			return walkJSON(dec, key, roleOf(key) != unrelated, visit)
		})
	}
	token, err := dec.ReadToken()
	if err != nil || !wanted || (token.Kind() != '"' && token.Kind() != '0') {
		return err
	}
	return visit(key, token.String())
}

func walkCell(key string, cell any, visit valueVisitor) error {
	switch cell := cell.(type) {
	case string, []byte:
		return visit(key, cell)
	case int64:
		return visit(key, strconv.FormatInt(cell, 10))
	case float64:
		if cell == math.Trunc(cell) {
			return visit(key, strconv.FormatFloat(cell, 'f', 0, 64))
		}
	case []any:
		for _, item := range cell {
			if err := walkCell(key, item, visit); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(cell)) {
			if err := walkCell(name, cell[name], visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// walkSheetRow follows VLMEvalKit: a cell may be a Python list, and a short image cell is the index of another row.
func walkSheetRow(row table.Row, visit valueVisitor) error {
	for name, cell := range row.Cells {
		switch text := cell.(string); {
		case strings.HasPrefix(text, "['") || strings.HasPrefix(text, `["`):
			row.Cells[name] = quotedItems(text)
		case strings.EqualFold(name, "image") && len(text) <= longestReference && !IsImageName(text):
			row.Cells[name] = nil
		}
	}
	return walkCell("", row.Cells, visit)
}

// quotedItems returns the strings of a Python list.
func quotedItems(list string) (items []any) {
	for {
		start := strings.IndexAny(list, `'"`)
		if start < 0 {
			return items
		}
		var item string
		item, list, _ = strings.Cut(list[start+1:], list[start:start+1])
		items = append(items, strings.ReplaceAll(item, `\\`, `\`))
	}
}

// visitListed reads a line of a list: a name or a # comment. What follows a tab is left out, as in MME's files.
func visitListed(line string, visit valueVisitor) error {
	line = strings.TrimSpace(line)
	name, _, _ := strings.Cut(line, "\t")
	switch name = strings.Trim(name, `" `); {
	case strings.Contains(line, "\r"):
		return textfile.ErrBareReturns
	case strings.HasPrefix(name, "#"):
		return nil
	case !IsImageName(name) && strings.Contains(name, " "):
		return fmt.Errorf("%.60q is not the name of an image; a list has one name a line", name)
	}
	return visit("image", name)
}
