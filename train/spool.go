package train

import (
	"errors"
	"os"
)

// A spool holds the images that were embedded in datasets, so that memory need not. It is a
// temporary file with no name, which goes away however the process ends.
type spool struct {
	file *os.File
	size int64
}

// add stores data, and returns a function that reads it back on any goroutine.
func (s *spool) add(data []byte) (read func() ([]byte, error), err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "fovea-images-"); err != nil {
			return nil, err
		}
		err = os.Remove(s.file.Name())
	}
	offset, length := s.size, len(data)
	s.size += int64(length)
	_, writeErr := s.file.Write(data)
	return func() ([]byte, error) {
		stored := make([]byte, length)
		_, err := s.file.ReadAt(stored, offset)
		return stored, err
	}, errors.Join(err, writeErr)
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}
