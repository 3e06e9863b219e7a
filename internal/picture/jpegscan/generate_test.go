package jpegscan

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A writer makes JPEG files symbol by symbol, to reach what image/jpeg's encoder does not: restart
// intervals, other sampling, and any Huffman code.
type writer struct {
	*rand.Rand
	data []byte
	free int // the bits of the last byte that are not yet written
}

// A codebook gives each symbol's code, after a leading one that marks its length.
type codebook map[byte]uint

func (w *writer) segment(marker byte, body ...byte) {
	w.data = append(binary.BigEndian.AppendUint16(append(w.data, 0xff, marker), uint16(len(body)+2)), body...)
}

func (w *writer) put(value uint, length int) {
	for i := range length {
		if w.free == 0 {
			w.data, w.free = append(w.data, 0), 8
		}
		w.free--
		w.data[len(w.data)-1] |= byte(value>>(length-1-i)&1) << w.free
		if w.data[len(w.data)-1] == 0xff {
			w.data = append(w.data, 0)
		}
	}
}

func (w *writer) symbol(book codebook, symbol byte, extra uint) {
	w.put(book[symbol], bits.Len(book[symbol])-1)
	w.put(extra, int(symbol&15))
}

// defineCode gives the symbols codes of random lengths, the first symbols the shortest.
func (w *writer) defineCode(id byte, symbols []byte) codebook {
	book, counts := codebook{}, make([]byte, 16)
	code, length := uint(0), 1
	for i, symbol := range symbols {
		for length < 16 && (int(code+1)<<(16-length)+len(symbols)-i > 1<<16 || w.IntN(4) == 0) {
			code, length = code<<1, length+1
		}
		book[symbol] = 1<<length | code
		counts[length-1]++
		code++
	}
	w.segment(0xc4, slices.Concat([]byte{id}, counts, symbols)...)
	return book
}

// generate returns a sound file, and the offset of its coded data. Its AC coefficients are random
// but their quantizers are zero, so each block decodes to one level.
func generate(seed uint64) (data []byte, scan int) {
	w := &writer{Rand: rand.New(rand.NewPCG(seed, 0)), data: []byte{0xff, 0xd8}}
	width, height, across, down := 1+w.IntN(50), 1+w.IntN(50), 1+w.IntN(2), 1+w.IntN(2)
	frame := []byte{8, 0, byte(height), 0, byte(width), 3, 1, byte(across<<4 | down), 1, 2, 0x11, 0, 3, 0x11, 0}
	if w.IntN(3) == 0 {
		frame, across, down = frame[:9], 1, 1
		frame[5] = 1
	}
	w.segment(0xdb, append([]byte{1, byte(1 + w.IntN(8))}, make([]byte, 63)...)...)
	w.segment(0xc0, frame...)

	acSymbols := []byte{0x00, 0x01, 0x02, 0x11, 0xf0}
	for range w.IntN(60) {
		if symbol := byte(w.IntN(16)<<4 | (1 + w.IntN(15))); !slices.Contains(acSymbols, symbol) {
			acSymbols = slices.Insert(acSymbols, w.IntN(len(acSymbols)+1), symbol)
		}
	}
	var dc, ac [2]codebook
	for id := range byte(2) {
		dc[id], ac[id] = w.defineCode(id, []byte{3, 0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11}), w.defineCode(0x10|id, acSymbols)
	}
	interval := w.IntN(4)
	w.segment(0xdd, 0, byte(interval))

	header := []byte{frame[5]}
	var unit []byte // the tables of each block
	for i := range frame[5] {
		tables := byte(w.IntN(2)<<4 | w.IntN(2))
		header, unit = append(header, i+1, tables), append(unit, tables)
	}
	unit = append(slices.Repeat(unit[:1], across*down), unit[1:]...)
	w.segment(0xda, append(header, 0, 63, 0)...)

	scan = len(w.data)
	for i := range divideUp(width, 8*across) * divideUp(height, 8*down) {
		if interval > 0 && i > 0 && i%interval == 0 {
			w.put(0xff, w.free)
			w.data = append(w.data, 0xff, 0xd0+byte((i/interval-1)%8))
		}
		for _, tables := range unit {
			w.symbol(dc[tables>>4], byte(w.IntN(1+w.IntN(12))), w.Uint())
			w.coefficients(ac[tables&1], acSymbols)
		}
	}
	w.put(0xff, w.free)
	return append(w.data, 0xff, 0xd9), scan
}

// coefficients writes a block's AC symbols. Half the blocks run to their end, where no symbol marks it.
func (w *writer) coefficients(book codebook, symbols []byte) {
	for left, full := 63, w.IntN(2) == 0; left > 0; {
		symbol := symbols[w.IntN(1+w.IntN(len(symbols)))]
		if symbol == 0 && !full {
			w.symbol(book, 0, 0)
			return
		}
		if symbol != 0 && int(symbol>>4) < left {
			w.symbol(book, symbol, w.Uint())
			left -= int(symbol>>4) + 1
		}
	}
}
