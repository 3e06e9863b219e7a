package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// But for oneOrMore, the types below never fail to decode, so that a wrong value spoils its own record and not the
// stream around it.

// id is an identifier written as a number or a string: 7, 7.0 and "7" are the same.
// Any other value reads as the empty id.
type id string

func (i *id) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '"':
		return json.Unmarshal(data, (*string)(i))
	case '0':
		*i = id(data)
		if bytes.ContainsAny(data, ".eE") {
			*i = id(strconv.FormatFloat(parseNumber(data), 'f', -1, 64))
		}
	}
	return nil
}

// label is a string. Any other value reads as empty.
type label string

func (l *label) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return nil
	}
	return json.Unmarshal(data, (*string)(l))
}

// trimmed returns a label without the white space around it.
func (l label) trimmed() string { return strings.TrimSpace(string(l)) }

// number is a finite number, in quotes or not. Any other value reads as NaN.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	*n = number(parseNumber(data))
	return nil
}

func parseNumber(data []byte) float64 {
	value, err := strconv.ParseFloat(string(bytes.Trim(data, "\" \t\r\n")), 64)
	if err != nil || math.IsInf(value, 0) {
		return math.NaN()
	}
	return value
}

// numbers is a flat array of [number] values. Any other value reads as nil.
type numbers []float64

func (n *numbers) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		*n = make(numbers, 0, bytes.Count(data, []byte(","))+1)
		if items := bytes.TrimSpace(data[1 : len(data)-1]); len(items) > 0 {
			for item := range bytes.SplitSeq(items, []byte(",")) {
				*n = append(*n, parseNumber(item))
			}
		}
	}
	return nil
}

// oneOrMore is a list, or a single item. An empty string is no item.
type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalJSON(data []byte) error {
	switch kind := jsontext.Value(data).Kind(); {
	case kind == '[' || kind == 'n':
		return json.Unmarshal(data, (*[]T)(list))
	case string(data) == `""`:
		return nil
	}
	*list = make([]T, 1)
	return json.Unmarshal(data, &(*list)[0])
}

// skipped passes over a bulky value in one step, which is faster than leaving it undeclared.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// eachItem calls visit at each member of the next array or object, which opens with the given
// token. The call must consume the member.
func eachItem(dec *jsontext.Decoder, opening jsontext.Token, visit func() error) error {
	if err := open(dec, opening); err != nil {
		return err
	}
	for dec.PeekKind() != ']' && dec.PeekKind() != '}' {
		if err := visit(); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

var errEmpty = errors.New("the file is empty")

// open reads the token that must start the next value.
func open(dec *jsontext.Decoder, opening jsontext.Token) error {
	token, err := dec.ReadToken()
	if errors.Is(err, io.EOF) {
		return errEmpty
	}
	if err == nil && token.Kind() != opening.Kind() {
		return fmt.Errorf("expected %q near byte %d, found %q", opening, dec.InputOffset(), token)
	}
	return err
}

func readList[T any](dec *jsontext.Decoder) ([]T, error) {
	chunks, err := readChunks[T](dec)
	return slices.Concat(chunks...), err
}

// readChunks reads the next array.
func readChunks[T any](dec *jsontext.Decoder) (chunks [][]T, err error) {
	const chunkSize = 4096
	err = eachItem(dec, jsontext.BeginArray, func() error {
		if len(chunks) == 0 || len(chunks[len(chunks)-1]) == chunkSize {
			chunks = append(chunks, make([]T, 0, chunkSize))
		}
		last := &chunks[len(chunks)-1]
		*last = (*last)[:len(*last)+1]
		return readRecord(dec, &(*last)[len(*last)-1])
	})
	return chunks, err
}

// readRecord reads the next value. One that is not an object leaves the record zero.
func readRecord(dec *jsontext.Decoder, record any) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	return json.UnmarshalDecode(dec, record, json.MatchCaseInsensitiveNames(true))
}

// expectEnd fails when text follows the top-level value, as it does in two files joined together.
func expectEnd(dec *jsontext.Decoder) error {
	end := dec.InputOffset()
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("the JSON ends at byte %d, but more text follows", end)
	}
	return nil
}

// describe words a decoding error without the names of Go types.
func describe(err error) string {
	wrongType, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err.Error()
	}
	return fmt.Sprintf("the value at %q has the wrong type", cmp.Or(wrongType.JSONPointer, "/"))
}
