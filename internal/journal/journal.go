// Package journal keeps values by key in an append-only file, so that a stopped job can resume.
//
// Records are checksummed. One that is torn or damaged is absent, and the others are still read.
package journal

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"sync"
)

// Journal is an open file of records, of which only the keys are held in memory.
// Goroutines may share one, and several processes may append to one file on a local disk.
type Journal struct {
	file *os.File

	mu      sync.Mutex
	lines   map[[32]byte]span // the latest record of each key
	indexed int64             // how much of the file that covers
}

type span struct{ offset, length int64 }

// Cached returns the path of the journal of that name under the user's cache folder.
func Cached(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(root, "fovea", "journals", url.PathEscape(name)+".journal"), nil
}

// Open reads a journal, and makes it and its folder if they are missing.
func Open(path string) (*Journal, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{file: file, lines: map[[32]byte]span{}}
	if err := j.catchUp(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

// Get returns the latest value of a key. It sees other processes' records as of the last Open or Put.
func (j *Journal) Get(key [32]byte) ([]byte, bool) {
	j.mu.Lock()
	at, ok := j.lines[key]
	j.mu.Unlock()
	if !ok {
		return nil, false
	}
	line := make([]byte, at.length)
	if _, err := j.file.ReadAt(line, at.offset); err != nil {
		return nil, false
	}
	if stored, value, ok := decode(line); ok && stored == key {
		return value, true
	}
	return nil, false
}

// Put stores a value. Once it has returned, the record outlives the process, though perhaps not a power cut.
func (j *Journal) Put(key [32]byte, value []byte) error {
	if _, err := j.file.Write(encode(key, value)); err != nil {
		return err
	}
	return j.catchUp()
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// catchUp indexes the lines that any process has appended since the last call.
func (j *Journal) catchUp() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	rest := bufio.NewReader(io.NewSectionReader(j.file, j.indexed, math.MaxInt64))
	for {
		line, err := rest.ReadBytes('\n')
		if err == io.EOF {
			return nil // an unfinished line may still be being written
		}
		if err != nil {
			return err
		}
		if key, _, ok := decode(line); ok {
			j.lines[key] = span{j.indexed, int64(len(line))}
		}
		j.indexed += int64(len(line))
	}
}
