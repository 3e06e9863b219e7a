package safetensors

import (
	"errors"
	"os"
)

// WriteFile is [Write] to a new file.
func WriteFile(path string, entries map[string]Entry, metadata map[string]string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(Write(file, entries, metadata), file.Close())
}
