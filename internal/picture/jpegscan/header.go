// Package jpegscan proves that a JPEG file will decode, without decoding it. It walks the
// entropy-coded data, and keeps only the mean of each 8x8 block of luma.
//
// It takes plain files alone: baseline, grey or YCbCr, in one scan, with every marker in its
// place. Package image/jpeg decodes whatever it takes. What it declines may still be sound.
package jpegscan

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// BlockSide is the width and height of a block, in pixels.
const BlockSide = 8

// Markers, from table B.1 of ITU-T T.81. Each follows a byte of 0xff.
const (
	baselineFrame   = 0xc0
	huffmanTables   = 0xc4
	firstRestart    = 0xd0
	endOfImage      = 0xd9
	startOfScan     = 0xda
	quantizers      = 0xdb
	restartInterval = 0xdd
	app0            = 0xe0
	app1            = 0xe1
	app14           = 0xee
	app15           = 0xef
	comment         = 0xfe
)

const (
	coefficients  = BlockSide * BlockSide
	maxCodeLength = 16
	maxSymbols    = 256
	lastQuantizer = 3
)

// File is a JPEG file whose headers have been read.
type File struct {
	// Width and Height are those of the stored pixels.
	Width, Height int
	// HasEXIF tells whether an EXIF segment comes before the scan.
	HasEXIF bool

	components    []component // luma first
	across, down  int         // the luma blocks of a unit (MCU), which has one block of each chroma
	untransformed bool        // Adobe's segment says that the colours are not YCbCr
	dcQuantizers  [lastQuantizer + 1]uint8
	codes         [2][2][]byte // DC then AC, by table: the number of codes of each length, then their symbols
	interval      int          // the units between restart markers, or 0
	scan          []byte       // from the entropy-coded data to the end of the file
}

type component struct{ id, quantizer, dcTable, acTable uint8 }

// Parse reads the segments before a file's scan, and reports whether they are plain.
func Parse(data []byte) (f File, plain bool) {
	rest, plain := bytes.CutPrefix(data, []byte("\xff\xd8"))
	for plain && len(rest) >= 4 && rest[0] == 0xff {
		marker, end := rest[1], 2+int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if marker == startOfScan {
			f.scan = rest[end:]
			plain = f.readScanHeader(rest[4:end])
			return f, plain
		}
		plain, rest = f.readSegment(marker, rest[4:end]), rest[end:]
	}
	return File{}, false
}

func (f *File) readSegment(marker byte, body []byte) bool {
	switch marker {
	case baselineFrame:
		return f.components == nil && f.readFrame(body)
	case huffmanTables:
		return f.readCodes(body)
	case quantizers:
		return f.readQuantizers(body)
	case restartInterval:
		if len(body) != 2 {
			return false
		}
		f.interval = int(binary.BigEndian.Uint16(body))
		return true
	case app1:
		f.HasEXIF = f.HasEXIF || bytes.HasPrefix(body, []byte("Exif"))
	case app14:
		const transform = 11
		f.untransformed = f.untransformed || len(body) > transform && body[transform] == 0
	}
	return app0 <= marker && marker <= app15 || marker == comment
}

func (f *File) readFrame(body []byte) bool {
	if len(body) < 6 || body[0] != 8 || body[5] != 1 && body[5] != 3 || len(body) != 6+3*int(body[5]) {
		return false
	}
	f.Height, f.Width = int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:]))
	for fields := range slices.Chunk(body[6:], 3) {
		id, across, down, quantizer := fields[0], fields[1]>>4, fields[1]&15, fields[2]
		widest := uint8(1)
		if len(f.components) == 0 {
			widest, f.across, f.down = 2, int(across), int(down)
		}
		repeated := slices.ContainsFunc(f.components, func(c component) bool { return c.id == id })
		if repeated || min(across, down) < 1 || max(across, down) > widest || quantizer > lastQuantizer {
			return false
		}
		f.components = append(f.components, component{id: id, quantizer: quantizer})
	}
	if len(f.components) == 1 { // whose sampling factors mean nothing
		f.across, f.down = 1, 1
	}
	return f.Width > 0 && f.Height > 0
}

func (f *File) readQuantizers(body []byte) bool {
	// The first byte of a table with 16-bit values is 16 or more.
	for ; len(body) > coefficients && body[0] <= lastQuantizer; body = body[1+coefficients:] {
		f.dcQuantizers[body[0]] = body[1]
	}
	return len(body) == 0
}

func (f *File) readCodes(body []byte) bool {
	for len(body) > maxCodeLength && isTablePair(body[0]) {
		symbols, unused := 0, 1<<maxCodeLength
		for i, count := range body[1 : 1+maxCodeLength] {
			symbols += int(count)
			unused -= int(count) << (maxCodeLength - 1 - i)
		}
		end := 1 + maxCodeLength + symbols
		if symbols == 0 || symbols > maxSymbols || unused < 0 || end > len(body) {
			return false
		}
		f.codes[body[0]>>4][body[0]&15], body = body[1:end], body[end:]
	}
	return len(body) == 0
}

// readScanHeader wants all the components in the frame's order, and all their coefficients.
func (f *File) readScanHeader(body []byte) bool {
	count := len(f.components)
	if count == 0 || len(body) != 4+2*count || int(body[0]) != count {
		return false
	}
	if count == 3 && (f.untransformed || f.components[0].id == 'R') { // the two signs of RGB
		return false
	}
	for i := range f.components {
		c, id, tables := &f.components[i], body[1+2*i], body[2+2*i]
		c.dcTable, c.acTable = tables>>4, tables&15
		if id != c.id || !isTablePair(tables) || f.codes[0][c.dcTable] == nil || f.codes[1][c.acTable] == nil {
			return false
		}
	}
	return bytes.HasSuffix(body, []byte{0, coefficients - 1, 0})
}

// isTablePair reports whether each half of a byte is 0 or 1, as baseline files number their tables.
func isTablePair(b byte) bool { return b&^0x11 == 0 }
