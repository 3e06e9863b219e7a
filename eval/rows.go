package eval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/internal/table"
	"github.com/fovea-vlm/fovea/internal/textfile"
)

// eachRow visits the records of a Parquet, TSV, plain text or JSON file, which may be compressed.
// The images in a Parquet file are left on disk. Errors name the file and the record.
func eachRow(ctx context.Context, path string, visit func(row) error) error {
	count := 0
	emit := func(r row, value any) error {
		count++
		r.file, r.number = path, count
		if err := visit(r.with(value)); err != nil {
			return fmt.Errorf("%s: %w", r.place, err)
		}
		return nil
	}
	emitCells := func(r table.Row) error { return emit(row{place: r.Place}, r.Cells) }
	switch textfile.Ext(path) {
	case ".parquet":
		return table.EachParquet(ctx, path, func(names []string) bool { return names[len(names)-1] != "bytes" }, emitCells)
	case ".tsv":
		return table.EachTSV(ctx, path, nil, emitCells)
	case ".xlsx", ".csv":
		return fmt.Errorf("%s: save the sheet as a .tsv file, with tabs between its cells", path)
	case ".txt":
		return textfile.Read(ctx, path, func(text io.Reader) error { return eachLine(text, emit) })
	}
	return textfile.Read(ctx, path, func(text io.Reader) error {
		reader := jsonRows{Decoder: jsontext.NewDecoder(text, lenient), emit: emit}
		return reader.readAll()
	})
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func eachLine(text io.Reader, emit func(row, any) error) error {
	data, err := io.ReadAll(text)
	for i, line := range strings.Split(lineEnds.Replace(string(data)), "\n") {
		if err == nil && strings.TrimSpace(line) != "" {
			err = emit(row{place: fmt.Sprintf("line %d", i+1)}, line)
		}
	}
	return err
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var (
	// listNames are those under which a file's one object keeps its records.
	listNames = []string{"questions", "annotations", "data", "detailed_results"}
	// recordNames tell a record from an object that maps ids to records.
	recordNames = append([]string{"question", "answer", "response", "prediction", "text", "figure_id", "resp_id"}, idColumns...)
)

// maxColumns is more members than a record has.
const maxColumns = 256

// jsonRows streams a list of records, records one after another, or an object that holds them by id or in a list.
type jsonRows struct {
	*jsontext.Decoder
	emit  func(row, any) error
	count int
}

type member struct {
	name  string
	value jsontext.Value
}

func (j *jsonRows) readAll() error {
	for {
		var err error
		switch kind := j.PeekKind(); {
		case kind == '[':
			err = j.readList()
		case kind == '{' && j.count == 0:
			err = j.readObject()
		default:
			err = j.readRecord()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return fmt.Errorf("record %d: invalid JSON near byte %d: %w", j.count+1, syntax.ByteOffset, syntax.Err)
		}
		if err != nil {
			return err
		}
	}
}

// readEach calls read at each element of the next list or object.
func (j *jsonRows) readEach(read func() error) error {
	_, err := j.ReadToken()
	for err == nil && j.PeekKind() != ']' && j.PeekKind() != '}' {
		err = read()
	}
	if err == nil {
		_, err = j.ReadToken()
	}
	return err
}

func (j *jsonRows) readList() error { return j.readEach(j.readRecord) }

func (j *jsonRows) readRecord() error {
	value, err := j.ReadValue()
	if err != nil {
		return err
	}
	return j.emitAll(member{value: value})
}

// readObject reads the first object of a file, whose members tell what it is.
func (j *jsonRows) readObject() error {
	var held []member
	var isRecord, hasList bool
	err := j.readEach(func() error {
		token, err := j.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if !isRecord && j.PeekKind() == '[' && slices.Contains(listNames, strings.ToLower(name)) {
			hasList = true
			return j.readList()
		}
		value, err := j.ReadValue()
		if err != nil {
			return err
		}
		isRecord = isRecord || slices.Contains(recordNames, strings.ToLower(name))
		if held = append(held, member{name, value.Clone()}); len(held) > maxColumns && !isRecord && !hasList {
			err, held = j.emitAll(held...), nil
		}
		return err
	})
	switch {
	case err != nil || hasList:
		return err
	case isRecord:
		return j.emitAll(member{value: joinMembers(held)})
	}
	return j.emitAll(held...)
}

func joinMembers(members []member) jsontext.Value {
	pairs := make([][]byte, len(members))
	for i, m := range members {
		name, _ := jsontext.AppendQuote(nil, m.name)
		pairs[i] = slices.Concat(name, []byte(":"), m.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}"))
}

func (j *jsonRows) emitAll(records ...member) error {
	for _, record := range records {
		j.count++
		r := row{place: fmt.Sprintf("record %d", j.count), key: record.name, json: record.value}
		var value any
		if err := json.Unmarshal(record.value, &value, lenient); err != nil {
			return fmt.Errorf("%s: %w", r.place, err)
		}
		if err := j.emit(r, value); err != nil {
			return err
		}
	}
	return nil
}
