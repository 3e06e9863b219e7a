// Package textfile streams text files, which may be compressed or start with a byte order mark.
package textfile

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrBareReturns is for readers that find a carriage return within a line.
var ErrBareReturns = errors.New("lines end in a carriage return alone; save the file with LF or CRLF")

// Ext returns a file's extension in lower case, or the one before a final .gz.
func Ext(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}

// Read hands a file to read as UTF-8, decompressed if its name ends in .gz. Errors name the file.
func Read(ctx context.Context, path string, read func(text io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Closing the file is what interrupts a long read.
	defer context.AfterFunc(ctx, func() { file.Close() })()

	var content io.Reader = file
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		content, err = gzip.NewReader(file)
	}
	if err == nil {
		err = read(asUTF8(content))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// asUTF8 leaves text with no byte order mark alone, since a transformer copies all of it twice, in small reads.
func asUTF8(content io.Reader) io.Reader {
	text := bufio.NewReader(content)
	if start, err := text.Peek(1); err == nil && start[0] < utf8.RuneSelf {
		return text
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}
