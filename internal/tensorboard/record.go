package tensorboard

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"math/bits"
	"slices"
)

// A record of the TFRecord format is a length and then that many bytes, each followed by its checksum.
const (
	lengthSize   = 8
	checksumSize = 4
	maxRecord    = 1 << 28 // a longer one is taken for damage
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is a CRC-32C with TensorFlow's mask.
func checksum(data []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(data, castagnoli), -15) + 0xa282ead8
}

func appendRecord(file, data []byte) []byte {
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(data))), data} {
		file = binary.LittleEndian.AppendUint32(append(file, part...), checksum(part))
	}
	return file
}

// records yields a file's records, up to the first that is torn or damaged. Each overwrites the one before.
func records(file io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		buffered := bufio.NewReader(file)
		var part []byte
		read := func(size uint64) (sound bool) {
			if size > maxRecord {
				return false
			}
			checked := slices.Grow(part[:0], int(size)+checksumSize)[:size+checksumSize]
			_, err := io.ReadFull(buffered, checked)
			part = checked[:size]
			return err == nil && checksum(part) == binary.LittleEndian.Uint32(checked[size:])
		}
		for read(lengthSize) && read(binary.LittleEndian.Uint64(part)) {
			if !yield(part) {
				return
			}
		}
	}
}
