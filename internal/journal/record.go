package journal

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// encode returns a record: the key, the value and their checksum in base64, between two newlines.
// The first newline ends whatever a killed writer left unfinished.
func encode(key [32]byte, value []byte) []byte {
	body := slices.Concat(key[:], value)
	body = binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
	return append(base64.StdEncoding.AppendEncode([]byte{'\n'}, body), '\n')
}

// decode reads a line, and reports whether it is a sound record.
func decode(line []byte) (key [32]byte, value []byte, ok bool) {
	body, err := base64.StdEncoding.AppendDecode(nil, line)
	end := len(body) - crc32.Size
	if err != nil || end < len(key) || crc32.ChecksumIEEE(body[:end]) != binary.LittleEndian.Uint32(body[end:]) {
		return key, nil, false
	}
	return [32]byte(body), body[len(key):end], true
}
