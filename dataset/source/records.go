package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/internal/textfile"
)

// unmarshal decodes one record, whose keys may be in any case.
func unmarshal(data []byte, record any) error {
	return json.Unmarshal(data, record, json.MatchCaseInsensitiveNames(true))
}

// decode unmarshals the record at this origin.
func (o Origin) decode(data []byte, record any) *Problem {
	if err := unmarshal(data, record); err != nil {
		return o.Reject(Malformed, "%s", describe(err))
	}
	return nil
}

// maxNesting is the depth of arrays and objects at which the JSON decoder gives up.
const maxNesting = 10_000

var errTooDeep = fmt.Errorf("the JSON is nested more than %d levels deep", maxNesting)

func isTooDeep(err error) bool {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	return ok && strings.Count(string(syntax.JSONPointer), "/") >= maxNesting
}

// readJSON hands a file's text to read, and words the decoder's error for deep nesting.
func readJSON(ctx context.Context, path string, read func(text io.Reader) error) error {
	return textfile.Read(ctx, path, func(text io.Reader) error {
		err := read(text)
		if isTooDeep(err) {
			return errTooDeep
		}
		return err
	})
}

// records visits each record of a file: the elements of a JSON array, the lines of JSON Lines, or
// objects that take several lines each. The data is only valid during the visit.
func (in *input) records(path string, visit func(origin Origin, data []byte) error) error {
	return readJSON(in.ctx, path, func(text io.Reader) error {
		var start bytes.Buffer
		each := chooseLayout(text, &start)
		if each == nil {
			return errEmpty
		}
		return each(io.MultiReader(&start, text), func(record string, data []byte) error {
			return visit(Origin{File: path, Record: record}, data)
		})
	})
}

// chooseLayout tells a file's layout by its first value, or returns nil if it has none. What it reads of text is copied to seen.
func chooseLayout(text io.Reader, seen *bytes.Buffer) func(io.Reader, func(record string, data []byte) error) error {
	dec := lenientDecoder(io.TeeReader(text, seen))
	if dec.PeekKind() == '[' {
		return eachElement
	}
	first, err := dec.ReadValue() // an error comes up again
	if errors.Is(err, io.EOF) {
		return nil
	}
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(seen.Bytes()), []byte("\n"))
	if bytes.ContainsRune(first, '\n') || string(bytes.TrimSpace(firstLine)) == "{" || isTooDeep(err) {
		return eachIndented
	}
	return eachLine
}

// members visits each member of a file's one object. The data is only valid during the visit.
func (in *input) members(path string, visit func(key string, data []byte) error) error {
	return readJSON(in.ctx, path, func(text io.Reader) error {
		dec := lenientDecoder(text)
		err := eachItem(dec, jsontext.BeginObject, func() error {
			token, err := dec.ReadToken()
			if err != nil {
				return err
			}
			key := token.String()
			data, err := dec.ReadValue()
			if err != nil {
				return err
			}
			return visit(key, data)
		})
		if err != nil {
			return err
		}
		return expectEnd(dec)
	})
}

// lenientDecoder leaves some faults for a record's own parse, where they spoil only that record.
func lenientDecoder(text io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(text, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// eachLine visits the lines that are not blank.
func eachLine(text io.Reader, visit func(record string, data []byte) error) error {
	lines := bufio.NewReaderSize(text, 1<<16)
	for line := 1; ; line++ {
		data, err := lines.ReadBytes('\n')
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxNesting {
			if _, err := lenientDecoder(bytes.NewBuffer(data)).ReadValue(); isTooDeep(err) {
				return fmt.Errorf("line %d: %w", line, errTooDeep)
			}
		}
		if len(bytes.TrimSpace(data)) > 0 {
			if err := visit(fmt.Sprintf("line %d", line), data); err != nil {
				return err
			}
		}
		if last {
			return nil
		}
	}
}

func eachElement(text io.Reader, visit func(record string, data []byte) error) error {
	dec, count := lenientDecoder(text), 0
	err := eachItem(dec, jsontext.BeginArray, func() error {
		data, err := dec.ReadValue()
		if err != nil {
			return err
		}
		count++
		return visit(fmt.Sprintf("record %d", count), data)
	})
	if err != nil {
		return err
	}
	return expectEnd(dec)
}

// eachIndented visits objects that take several lines each, as jq writes them.
func eachIndented(text io.Reader, visit func(record string, data []byte) error) error {
	dec := lenientDecoder(text)
	for count := 1; ; count++ {
		data, err := dec.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(fmt.Sprintf("record %d", count), data)
		}
		if err != nil {
			return err
		}
	}
}
