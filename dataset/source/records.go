package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// unmarshal decodes one record, whose keys may be in any case.
func unmarshal(data []byte, record any) error {
	return json.Unmarshal(data, record, json.MatchCaseInsensitiveNames(true))
}

// records visits each record of a file: the elements of a JSON array, the lines of JSON Lines, or a lone object.
// The data is only valid during the visit.
func (in *input) records(path string, visit func(origin Origin, data []byte) error) error {
	return in.text(path, func(text io.Reader) error {
		buffered := bufio.NewReaderSize(text, 1<<16)
		start, _ := buffered.Peek(buffered.Size()) // a read error comes up again below
		start = bytes.TrimSpace(start)
		firstLine, _, _ := bytes.Cut(start, []byte("\n"))
		at := func(record string, data []byte) error { return visit(Origin{File: path, Record: record}, data) }
		switch {
		case bytes.HasPrefix(start, []byte("[")):
			return eachElement(buffered, at)
		case string(bytes.TrimSpace(firstLine)) == "{":
			return eachIndented(buffered, at)
		}
		return eachLine(buffered, at)
	})
}

// members visits each member of a file's one object. The data is only valid during the visit.
func (in *input) members(path string, visit func(key string, data []byte) error) error {
	return in.text(path, func(text io.Reader) error {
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
func eachLine(text *bufio.Reader, visit func(record string, data []byte) error) error {
	for line := 1; ; line++ {
		data, err := text.ReadBytes('\n')
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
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
