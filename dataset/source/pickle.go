package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	ogrek "github.com/kisielk/og-rek"
)

const (
	maxPickleBytes  = 128 << 20 // as a file, and with its shared values written out
	maxPickleDepth  = 32
	maxPickleDigits = 64 // parsing a long integer takes quadratic time
)

// pickledRecords visits each element of a pickled list, as JSON. Nothing in the file is run.
func (in *input) pickledRecords(path string, visit func(origin Origin, data []byte) error) error {
	return in.text(path, func(file io.Reader) error { // no pickle starts with a byte order mark
		data, err := io.ReadAll(io.LimitReader(file, maxPickleBytes+1))
		if err != nil {
			return err
		}
		text, err := pickleToJSON(data)
		if err != nil {
			return err
		}
		return eachElement(bytes.NewReader(text), func(record string, data []byte) error {
			return visit(Origin{File: path, Record: record}, data)
		})
	})
}

func pickleToJSON(data []byte) ([]byte, error) {
	if len(data) > maxPickleBytes {
		return nil, fmt.Errorf("a pickle may be %d MiB at most", maxPickleBytes>>20)
	}
	if err := checkPickleIsData(data); err != nil {
		return nil, err
	}
	value, err := ogrek.NewDecoder(bytes.NewReader(data)).Decode()
	if err != nil {
		return nil, fmt.Errorf("the pickle is damaged: %w", err)
	}
	if tuple, ok := value.(ogrek.Tuple); ok {
		value = []any(tuple)
	}
	if _, ok := value.([]any); !ok {
		return nil, errors.New("the pickle does not hold a list")
	}
	return appendPickled(make([]byte, 0, len(data)), value, 0)
}

// The opcodes that make plain data, by what follows them.
var (
	pickleFixed   = []string{0: "(02Nadelstu])}\x85\x86\x87\x88\x89\x94", 1: "Khq\x80", 2: "M", 4: "Jjr", 8: "G\x95"} // by their argument's size
	pickleCounted = []string{1: "CU\x8a\x8c", 4: "BTX"}                                                               // by the size of the count of bytes
)

const (
	pickleNumberLine = "FILgp"
	pickleTextLine   = "SV"
	pickleNaming     = "ciP\x82\x83\x84\x93Q"
	pickleStop       = '.'
)

// checkPickleIsData walks the opcodes, because the decoder's result would not show a class that
// was named and then dropped.
func checkPickleIsData(data []byte) error {
	for at := 0; at < len(data); {
		opcode, rest := data[at], data[at+1:]
		among := func(opcodes string) bool { return strings.IndexByte(opcodes, opcode) >= 0 }
		length := slices.IndexFunc(pickleFixed, among)
		switch {
		case length >= 0:
		case opcode == pickleStop:
			return nil
		case among(pickleNumberLine), among(pickleTextLine):
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			if length = len(line) + 1; among(pickleNumberLine) && len(line) > maxPickleDigits {
				return fmt.Errorf("not a pickle of plain data: the number at byte %d has over %d digits", at, maxPickleDigits)
			}
		case slices.ContainsFunc(pickleCounted, among):
			length = slices.IndexFunc(pickleCounted, among)
			for i, digit := range rest[:min(length, len(rest))] {
				length += int(digit) << (8 * i)
			}
		case among(pickleNaming):
			return fmt.Errorf("the pickle names a class or a callable at byte %d, and only plain data is read", at)
		default:
			return fmt.Errorf("not a pickle of lists, dicts, text and numbers: byte %d is %#02x", at, opcode)
		}
		at += 1 + length
	}
	return errors.New("the pickle is cut short")
}

// appendPickled writes a decoded value as JSON. The limits also stop at a value that holds itself.
func appendPickled(text []byte, value any, depth int) (_ []byte, err error) {
	switch {
	case depth > maxPickleDepth:
		return nil, fmt.Errorf("the pickle holds itself, or is nested over %d deep", maxPickleDepth)
	case len(text) > maxPickleBytes:
		return nil, fmt.Errorf("the pickle's shared values come to over %d MiB", maxPickleBytes>>20)
	}
	switch value := value.(type) {
	case string:
		text, _ = jsontext.AppendQuote(text, value) // bytes that are not UTF-8 become U+FFFD
		return text, nil
	case ogrek.Bytes:
		return appendPickled(text, string(value), depth)
	case ogrek.Tuple:
		return appendPickled(text, []any(value), depth)
	case bool, int64, *big.Int:
		return fmt.Append(text, value), nil
	case float64:
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			return jsontext.AppendFloat(text, value, 64), nil
		}
	case []any:
		text = append(text, '[')
		for _, item := range value {
			if text, err = appendPickled(text, item, depth+1); err != nil {
				return nil, err
			}
			text = append(text, ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), ']'), nil
	case map[any]any:
		return appendPickledDict(text, value, depth)
	}
	return append(text, "null"...), nil
}

func appendPickledDict(text []byte, dict map[any]any, depth int) (_ []byte, err error) {
	text = append(text, '{')
	for key, item := range dict {
		text, _ = jsontext.AppendQuote(text, fmt.Sprint(key))
		if text, err = appendPickled(append(text, ':'), item, depth+1); err != nil {
			return nil, err
		}
		text = append(text, ',')
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}'), nil
}
