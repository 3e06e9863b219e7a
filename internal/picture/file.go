package picture

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"syscall"
)

// MeasureFile is [Measure] on a file. Of a JPEG, whose headers come first, it reads just the start.
func MeasureFile(path string) (Header, error) {
	const usualHeaders = 16 << 10
	file, err := os.Open(path)
	if err != nil {
		return Header{}, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, usualHeaders))
	if err == nil && bytes.HasPrefix(start, []byte("\xff\xd8")) {
		if header, err := Measure(start); err == nil {
			return header, nil
		}
	}
	whole, err := io.ReadAll(io.MultiReader(bytes.NewReader(start), file))
	if err != nil {
		return Header{}, err
	}
	return Measure(whole)
}

// MaxBytes bounds an image's file: no picture within [MaxPixels] needs more.
const MaxBytes = 1 << 30

// ReadFile puts an image file's bytes in a buffer, unless there are more than [MaxBytes].
func ReadFile(path string, into *bytes.Buffer) error {
	// The flag changes nothing for a plain file, and spares Go the four system calls that set and clear it.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > MaxBytes {
		return fmt.Errorf("%w: the file takes %d bytes, and the limit is %d", ErrTooLarge, info.Size(), MaxBytes)
	}
	into.Reset()
	_, err = into.ReadFrom(file)
	return err
}
