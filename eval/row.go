package eval

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/python"
)

// A row is one record of a file, whatever its format. Its methods take the names that a column may have,
// in lower case, and read the first that is there.
type row struct {
	file, place string
	number      int    // from 1, within the file
	key         string // its name in a JSON object that maps ids to records
	cells       map[string]any
	json        []byte // as it was written, if it is JSON; only valid while the row is visited
}

// valueColumn holds a record that is not an object: an answer under its id, or a line of plain text.
const valueColumn = "value"

// idColumns are the names that ids go by, the most telling first.
var idColumns = []string{"question_id", "questionid", "pid", "id", "index"}

// with returns a row from the same place that holds a value. It puts the names of an object's members in lower case.
func (r row) with(value any) row {
	members, isObject := value.(map[string]any)
	if !isObject {
		members = map[string]any{valueColumn: value}
	}
	for name, cell := range members {
		if lower := strings.ToLower(name); lower != name {
			members[lower] = cell
			delete(members, name)
		}
	}
	r.cells = members
	return r
}

func (r row) cell(names ...string) any {
	for _, name := range names {
		if cell := r.cells[name]; cell != nil {
			return cell
		}
	}
	return nil
}

func (r row) has(names ...string) bool { return r.cell(names...) != nil }

// lists reports whether the row has a column, even if it is null.
func (r row) lists(name string) bool {
	_, listed := r.cells[name]
	return listed
}

// text spells a string, a number or a flag. Anything else is empty.
func (r row) text(names ...string) string { return spell(r.cell(names...)) }

// word is [row.text] in lower case, without the space around it.
func (r row) word(names ...string) string {
	return strings.ToLower(strings.TrimSpace(r.text(names...)))
}

func spell(cell any) string {
	switch cell := cell.(type) {
	case string:
		return cell
	case float64:
		return strconv.FormatFloat(cell, 'f', -1, 64)
	case int64, bool:
		return fmt.Sprint(cell)
	}
	return ""
}

var wholeFloat = regexp.MustCompile(`^\d+\.0+$`)

// ident reads an identifier: 7, 7.0 and "7" are the same.
func (r row) ident(names ...string) string {
	id := strings.TrimSpace(r.text(names...))
	if wholeFloat.MatchString(id) {
		id, _, _ = strings.Cut(id, ".")
	}
	return id
}

// id returns the row's key, or else the first of [idColumns].
func (r row) id() string {
	if r.key != "" {
		return r.key
	}
	return r.ident(idColumns...)
}

// integer reads a whole number, and reports whether there is one.
func (r row) integer(names ...string) (int, bool) {
	number, err := strconv.Atoi(r.ident(names...))
	return number, err == nil
}

// rows reads a list, or a single value as a list of one. A string may be a Python list, as in VLMEvalKit's sheets.
func (r row) rows(names ...string) []row {
	var values []any
	switch cell := r.cell(names...).(type) {
	case nil:
	case []any:
		values = cell
	case string:
		values = python.List(cell)
	default:
		values = []any{cell}
	}
	rows := make([]row, len(values))
	for i, value := range values {
		rows[i] = r.with(value)
	}
	return rows
}

// texts spells the values of [row.rows].
func (r row) texts(names ...string) (texts []string) {
	for _, element := range r.rows(names...) {
		texts = append(texts, element.text(valueColumn))
	}
	return texts
}

// label returns [row.text] as an item's answers: none if it is blank.
func (r row) label(names ...string) []string { return nonBlank(strings.TrimSpace(r.text(names...))) }

// namedGroups returns "column: value" for each value that a row has in some columns.
func (r row) namedGroups(columns ...string) (groups []string) {
	for _, column := range columns {
		for _, value := range r.rows(column) {
			groups = append(groups, column+": "+strings.ToLower(value.ident(valueColumn)))
		}
	}
	return groups
}

// nonBlank returns a list of one text, or of none if it is empty.
func nonBlank(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}
