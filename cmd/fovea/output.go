package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// checkOutput refuses a file that could not be written, or that is one of the inputs.
func checkOutput(path string, inputs []string) error {
	if path == "" {
		return nil
	}
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return fmt.Errorf("cannot write %s: its folder does not exist", path)
	}
	existing, _ := os.Stat(path)
	if existing != nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not a plain file", path)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(existing, info) {
			return fmt.Errorf("will not write over %s, which is the image", path)
		}
	}
	return nil
}
