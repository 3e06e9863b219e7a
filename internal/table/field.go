package table

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// A field is a node of a file's schema. It puts nested values together from its leaves, where each
// value has two levels: how many of the optional or repeated fields above it are present (definition),
// and which of the repeated ones it continues (repetition).
//
// parquet-go's own conversions answer a null or an unexpected name with zeros, so they are not used.
type field struct {
	*parquet.Column
	children       []*field
	leaves         []*leaf // the chosen ones, at any depth
	wrapper        bool    // it only holds a list's elements, and has no place in the result
	text, unsigned bool
}

// newField returns the chosen part of a column, whose place in a row is names.
func newField(column, parent *parquet.Column, names []string, choose Choice) *field {
	f := &field{Column: column, wrapper: isList(column) || isMiddleLevel(column, parent)}
	switch logical := logicalType(column).(type) {
	case *format.StringType, *format.JsonType, *format.EnumType:
		f.text = true
	case *format.IntType:
		f.unsigned = !logical.IsSigned
	}
	if column.Leaf() && choose.takes(names...) {
		f.leaves = []*leaf{{Column: column}}
	}
	for _, inner := range column.Columns() {
		place := names
		if !f.wrapper {
			place = append(slices.Clip(names), inner.Name())
		}
		if child := newField(inner, column, place, choose); len(child.leaves) > 0 {
			f.children, f.leaves = append(f.children, child), append(f.leaves, child.leaves...)
		}
	}
	return f
}

func logicalType(column *parquet.Column) any {
	if logical := column.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func isList(column *parquet.Column) bool {
	switch logicalType(column).(type) {
	case *format.ListType, *format.MapType:
		return len(column.Columns()) == 1 && column.Columns()[0].Repeated()
	}
	return false
}

// isMiddleLevel tells the repeated group of a three-level list from the element of a two-level one,
// by the Parquet format's rules for older files.
func isMiddleLevel(column, parent *parquet.Column) bool {
	fields := column.Columns()
	return parent != nil && isList(parent) && len(fields) == 1 && !fields[0].Repeated() &&
		column.Name() != "array" && column.Name() != parent.Name()+"_tuple"
}

// row reads the root's next row, which has the given index in its group.
func (f *field) row(group parquet.RowGroup, index int64) map[string]any {
	for _, leaf := range f.leaves {
		if index == 0 {
			leaf.open(group)
		}
		if leaf.peek().RepetitionLevel() != 0 {
			leaf.fail("its lists differ in length")
		}
	}
	return f.members()
}

func (f *field) members() map[string]any {
	members := make(map[string]any, len(f.children))
	for _, child := range f.children {
		members[child.Name()] = child.read()
	}
	return members
}

// read returns the field's next value: a list if it is repeated, and nil if it is optional and absent.
func (f *field) read() any {
	first := f.leaves[0]
	if first.peek().DefinitionLevel() < f.MaxDefinitionLevel() {
		for _, leaf := range f.leaves {
			leaf.take()
		}
		if f.Repeated() {
			return []any{}
		}
		return nil
	}
	if !f.Repeated() {
		return f.present()
	}
	list := []any{f.present()}
	for first.more() && first.peek().RepetitionLevel() == f.MaxRepetitionLevel() {
		list = append(list, f.present())
	}
	return list
}

func (f *field) present() any {
	if f.wrapper {
		return f.children[0].read()
	}
	if !f.Leaf() {
		return f.members()
	}
	switch value := f.leaves[0].take(); value.Kind() {
	case parquet.Boolean:
		return value.Boolean()
	case parquet.Int32:
		if f.unsigned {
			return int64(value.Uint32())
		}
		return int64(value.Int32())
	case parquet.Int64:
		return value.Int64()
	case parquet.Float:
		return float64(value.Float())
	case parquet.Double:
		return value.Double()
	default:
		if f.text {
			return string(value.ByteArray())
		}
		return append([]byte{}, value.ByteArray()...)
	}
}
