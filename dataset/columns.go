package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// A layout says where a file keeps each leaf column of [rowSchema].
//
// Other writers order columns differently, name list elements differently and mark fields as
// required. parquet-go's own conversion answers some of that with zeros, so rows are mapped here.
type layout []column

type column struct {
	index int // among the file's leaf columns
	// levels maps the file's definition levels to ours. A level counts the nullable or repeated
	// fields on the way to a value that are present.
	levels []int
	// alwaysNull marks a column that the file lacks. A sibling's column then gives its shape.
	alwaysNull bool
}

// laterFields maps each field that older files lack to the version that added it, and to a sibling that they have.
var laterFields = map[string]struct {
	version int
	sibling string
}{
	"messages[].content[].box": {2, "type"}, "messages[].content[].object": {2, "type"}, "messages[].content[].mask": {2, "type"},
	"objects[].ignore": {2, "name"}, "source": {3, "id"}, "generated_by": {3, "id"},
}

// layoutOf finds every column in a file, and fails if one is missing or has another type.
func layoutOf(file *parquet.File, version int) (layout, error) {
	var columns layout
	for _, path := range rowSchema.Columns() {
		found, err := findColumn(file.Root(), path)
		if err != nil {
			found, err = standIn(file.Root(), path, version, err)
		}
		if err != nil {
			return nil, err
		}
		columns = append(columns, found)
	}
	return columns, nil
}

// standIn returns a column of nulls for a field that a version lacks, and otherwise the reason
// that the column was not found.
func standIn(root *parquet.Column, path []string, version int, notFound error) (column, error) {
	for depth := range path {
		if later := laterFields[columnName(path[:depth+1])]; version < later.version {
			found, err := findColumn(root, append(slices.Clone(path[:depth]), later.sibling))
			for i, level := range found.levels {
				found.levels[i] = min(level, depth)
			}
			found.alwaysNull = true
			return found, err
		}
	}
	return column{}, notFound
}

func findColumn(theirs *parquet.Column, path []string) (column, error) {
	var ours parquet.Node = rowSchema
	levels := []int{0}
	for depth, name := range path {
		ours = fieldNamed(ours, name)
		if children := theirs.Columns(); len(children) == 1 && (name == "list" || name == "element") {
			theirs = children[0]
		} else {
			theirs = theirs.Column(name)
		}
		if theirs == nil {
			return column{}, fmt.Errorf("column %s is missing", columnName(path[:depth+1]))
		}
		if theirs.Required() {
			levels[len(levels)-1] = depth + 1
		} else {
			levels = append(levels, depth+1)
		}
		if isAlwaysNull(theirs) {
			break
		}
		if !sameShape(ours, theirs) {
			return column{}, fmt.Errorf("column %s has the wrong type", columnName(path[:depth+1]))
		}
	}
	return column{index: theirs.Index(), levels: levels}, nil
}

func fieldNamed(group parquet.Node, name string) parquet.Node {
	fields := group.Fields()
	return fields[slices.IndexFunc(fields, func(field parquet.Field) bool { return field.Name() == name })]
}

// isAlwaysNull recognizes the type that Arrow infers for a field with no values.
func isAlwaysNull(c *parquet.Column) bool {
	return c.Leaf() && c.Type().String() == parquet.NullType.String()
}

func sameShape(ours, theirs parquet.Node) bool {
	if ours.Leaf() != theirs.Leaf() || ours.Repeated() != theirs.Repeated() {
		return false
	}
	return !ours.Leaf() || ours.Type().Kind() == theirs.Type().Kind()
}

func columnName(path []string) string {
	return strings.NewReplacer(".list", "", ".element", "[]").Replace(strings.Join(path, "."))
}

// decode converts one of the file's rows. The result shares no memory with it.
func (l layout) decode(stored parquet.Row) (Example, error) {
	var byColumn [][]parquet.Value
	stored.Range(func(_ int, values []parquet.Value) bool {
		byColumn = append(byColumn, values)
		return true
	})
	mapped := make(parquet.Row, 0, len(stored))
	for index, from := range l {
		for _, value := range byColumn[from.index] {
			repetition, definition := value.RepetitionLevel(), from.levels[value.DefinitionLevel()]
			if from.alwaysNull {
				value = parquet.NullValue()
			}
			mapped = append(mapped, value.Clone().Level(repetition, definition, index))
		}
	}
	var r row
	if err := rowSchema.Reconstruct(&r, mapped); err != nil {
		return Example{}, err
	}
	return r.example()
}
