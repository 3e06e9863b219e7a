package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/parquet-go/parquet-go"
)

func readParquet(ctx context.Context, path string, choose Choice, visit func(Row) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var table *parquet.File
	err = catch(func() {
		table = must(parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)))
	})
	if err != nil {
		return fmt.Errorf("not a Parquet file, or a damaged one: %w", err)
	}

	root, number := newField(table.Root(), nil, nil, choose), 0
	for _, group := range table.RowGroups() {
		for index := range group.NumRows() {
			if err := ctx.Err(); err != nil {
				return err
			}
			number++
			row := Row{File: path, Place: fmt.Sprintf("row %d", number)}
			if err := catch(func() { row.Cells = root.row(group, index) }); err != nil {
				return fmt.Errorf("%s is damaged: %w", row.Place, err)
			}
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// catch turns a panic into an error. parquet-go panics on some damaged files, and so does [must].
func catch(read func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	read()
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A leaf streams the values of one column within a row group.
type leaf struct {
	*parquet.Column
	reader parquet.ColumnChunkValueReader
	buffer [256]parquet.Value
	unread []parquet.Value
}

func (l *leaf) open(group parquet.RowGroup) {
	l.reader, l.unread = parquet.NewColumnChunkValueReader(group.ColumnChunks()[l.Index()]), nil
}

// more reports whether there is another value. It may overwrite those that were taken.
func (l *leaf) more() bool {
	if len(l.unread) == 0 {
		count, err := l.reader.ReadValues(l.buffer[:])
		if err != nil && !errors.Is(err, io.EOF) {
			l.fail(err)
		}
		l.unread = l.buffer[:count]
	}
	return len(l.unread) > 0
}

func (l *leaf) peek() parquet.Value {
	if !l.more() {
		l.fail("it ends early")
	}
	return l.unread[0]
}

func (l *leaf) take() parquet.Value {
	value := l.peek()
	l.unread = l.unread[1:]
	return value
}

func (l *leaf) fail(cause any) { panic(fmt.Sprintf("column %s: %v", l.Path()[0], cause)) }
