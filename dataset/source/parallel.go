package source

import (
	"bytes"
	"io"
	"runtime"
)

// pieceBytes is how much of an array is parsed at a time.
const pieceBytes = 1 << 20

// A piece is a stretch of an array that seems to hold whole records, each with the comma after it.
type piece[T any] struct {
	text    []byte
	records []T
	parsed  chan int // the bytes that the records took
}

// readInParallel parses the records of a JSON array, whose bracket has been read, on all cores.
//
// It cuts the text where a record seems to end. A piece that parses whole proves that the cut was right.
// At the first that does not, as at the array's end, it stops, and returns the text that it has not taken.
func readInParallel[T any](text io.Reader, parse func(text []byte) (records []T, taken int)) (chunks [][]T, rest io.Reader) {
	var running []*piece[T]
	var carried, spare []byte
	for more := true; more || len(running) > 0; running = running[1:] {
		for more && len(running) <= runtime.GOMAXPROCS(0) {
			buffer := spare[:0]
			buffer = append(buffer, carried...)
			buffer = append(buffer, make([]byte, pieceBytes)...)
			count, err := io.ReadFull(text, buffer[len(carried):]) // an error comes up again in the rest
			buffer, spare = buffer[:len(carried)+count], nil
			cut := lastRecordEnd(buffer)
			p := &piece[T]{text: buffer[:cut], parsed: make(chan int, 1)}
			running, carried, more = append(running, p), append(carried[:0], buffer[cut:]...), err == nil && cut > 0
			go func() {
				var taken int
				p.records, taken = parse(p.text)
				p.parsed <- taken
			}()
		}
		first := running[0]
		taken := <-first.parsed
		if len(first.records) > 0 {
			chunks = append(chunks, first.records)
		}
		if taken < len(first.text) {
			first.text = first.text[taken:]
			break
		}
		spare = first.text
	}
	var left []io.Reader
	for _, p := range running {
		left = append(left, bytes.NewReader(p.text))
	}
	return chunks, io.MultiReader(append(left, bytes.NewReader(carried), text)...)
}

// lastRecordEnd returns the place after the last comma between a closing brace and an opening one, or 0.
func lastRecordEnd(text []byte) int {
	for end := len(text); ; {
		if end = bytes.LastIndexByte(text[:end], '{'); end < 0 {
			return 0
		}
		before, comma := bytes.CutSuffix(bytes.TrimRight(text[:end], jsonSpace), []byte(","))
		if comma && bytes.HasSuffix(bytes.TrimRight(before, jsonSpace), []byte("}")) {
			return len(before) + 1
		}
	}
}
