package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fovea-vlm/fovea/internal/table"
)

var (
	turnColumns  = []string{"messages", "conversations", "conversation", "texts"}
	otherColumns = []string{"question", "answer", "id", "system", "image", "images", "video", "videos", "audios"}
)

// readParquet reads the conversations of a Hugging Face dataset. A row is read as the ShareGPT record that it spells.
func readParquet(in *input, visit func(Conversation) error) error {
	parse := in.parsing(parseShareGPT, visit)
	columns := map[string]bool{}
	choose := func(names []string) bool {
		columns[names[0]] = true
		name := strings.ToLower(names[0])
		return slices.Contains(turnColumns, name) || slices.Contains(otherColumns, name)
	}
	return table.EachParquet(in.ctx, in.Path, choose, func(row table.Row) error {
		record := map[string]any{}
		for name, cell := range row.Cells {
			record[strings.ToLower(name)] = asRecords(cell)
		}
		has := func(name string) bool { _, ok := record[name]; return ok }
		if !slices.ContainsFunc(turnColumns, has) && (!has("question") || !has("answer")) {
			return fmt.Errorf("its columns are %s; conversations need %s, or question and answer",
				strings.Join(slices.Sorted(maps.Keys(columns)), ", "), strings.Join(turnColumns, ", "))
		}
		origin := Origin{File: row.File, Record: row.Place}
		data, err := json.Marshal(record)
		if err != nil {
			in.reject(origin.Reject(Malformed, "%s", describe(err)))
			return nil
		}
		return parse(origin, data)
	})
}

// asRecords turns a struct of lists, which is how datasets stores a Sequence of structs, into a list of structs.
func asRecords(cell any) any {
	switch cell := cell.(type) {
	case []any:
		for i, item := range cell {
			cell[i] = asRecords(item)
		}
	case map[string]any:
		var records []any
		for name, field := range cell {
			list, isList := field.([]any)
			if !isList && field != nil {
				return asRecordsWithin(cell)
			}
			for i, item := range list {
				if i == len(records) {
					records = append(records, map[string]any{})
				}
				records[i].(map[string]any)[name] = item
			}
		}
		if records == nil {
			return nil
		}
		return asRecords(records)
	}
	return cell
}

func asRecordsWithin(fields map[string]any) map[string]any {
	for name, field := range fields {
		fields[name] = asRecords(field)
	}
	return fields
}
