package adapter

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// CopyContent copies the content of an adapter's files to w, such as a hash.
func CopyContent(w io.Writer, dir string) error {
	for _, name := range []string{configFile, manifestFile, WeightsFile, torchFile, OwnWeightsFile, LLaVAExtras} {
		file, err := os.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			_, err = io.Copy(w, file)
			file.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
