package table

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/textfile"
)

// EachTSV visits the rows of a tab-separated file with a header, as VLMEvalKit and pandas write it. Every
// cell is a string, so that answers such as None survive. An error from visit ends the stream. Errors name the file.
func EachTSV(ctx context.Context, path string, choose Choice, visit func(Row) error) error {
	return textfile.Read(ctx, path, func(text io.Reader) error {
		reader := csv.NewReader(text)
		reader.Comma, reader.FieldsPerRecord = '\t', -1
		reader.LazyQuotes = true // a quote within an unquoted cell is text
		var header []string
		var chosen map[string]int
		for {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			line, _ := reader.FieldPos(0)
			switch place := fmt.Sprintf("line %d", line); {
			case !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }):
			case header == nil:
				header = cells
				chosen, err = chooseColumns(header, choose)
			case len(cells) != len(header):
				err = fmt.Errorf("%s has %d cell(s), but the header has %d", place, len(cells), len(header))
			default:
				row := Row{File: path, Place: place, Cells: make(map[string]any, len(chosen))}
				for name, index := range chosen {
					row.Cells[name] = strings.Clone(cells[index]) // or it would keep its whole line alive
				}
				err = visit(row)
			}
			if err != nil {
				return err
			}
		}
	})
}

// chooseColumns returns the place of each chosen column. Those with no name are left out.
func chooseColumns(header []string, choose Choice) (map[string]int, error) {
	chosen := map[string]int{}
	for index, name := range header {
		if strings.Contains(name, "\r") {
			return nil, textfile.ErrBareReturns
		}
		if name = strings.TrimSpace(name); name == "" || !choose.takes(name) {
			continue
		}
		if _, repeated := chosen[name]; repeated {
			return nil, fmt.Errorf("the header has two columns named %q", name)
		}
		chosen[name] = index
	}
	if len(chosen) == 0 || (len(header) == 1 && strings.ContainsAny(header[0], ",;")) {
		return nil, fmt.Errorf("the first line must name the columns, with tabs between them, but %.40q has none that is needed", header)
	}
	return chosen, nil
}
