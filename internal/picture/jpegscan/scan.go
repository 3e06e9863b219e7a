package jpegscan

import (
	"image"
	"sync"
)

// A scanner holds what is worth keeping from one file to the next.
type scanner struct {
	dc [2]table
	ac [2]acTable
	stream
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// A channel is the pair of tables that codes a component.
type channel struct {
	dc *table
	ac *acTable
}

// Scan walks the file's entropy-coded data, and reports whether that is plain too. If so, it
// returns the mean luma of each block: a grey picture at an eighth of the size, rounded up.
func (f *File) Scan() (*image.Gray, bool) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)

	channels := make([]channel, 0, 3)
	for _, c := range f.components {
		dc, ac := &s.dc[c.dcTable], &s.ac[c.acTable]
		dc.define(f.codes[0][c.dcTable], dcStep)
		ac.define(f.codes[1][c.acTable])
		channels = append(channels, channel{dc, ac})
	}

	size := image.Pt(divideUp(f.Width, BlockSide), divideUp(f.Height, BlockSide))
	columns, rows := divideUp(size.X, f.across), divideUp(size.Y, f.down)
	means := image.NewGray(image.Rect(0, 0, columns*f.across, rows*f.down))
	means.Rect.Max = size // which hides the blocks that only fill up a unit

	rest := f.scan
	for first, restarts := 0, 0; first < columns*rows; restarts++ {
		end, marker := columns*rows, byte(endOfImage)
		if f.interval > 0 && first+f.interval < end {
			end, marker = first+f.interval, firstRestart+byte(restarts%8)
		}
		after, ok := s.load(rest, marker)
		if !ok || !f.walk(&s.stream, channels, means, first, end) {
			return nil, false
		}
		first, rest = end, after
	}
	return means, true
}

// walk passes over the units from first up to end, which must use up the stream, and notes their means.
func (f *File) walk(s *stream, channels []channel, means *image.Gray, first, end int) bool {
	columns := means.Stride / f.across
	x, y := first%columns*f.across, first/columns*f.down
	level, quantizer := 0, int(f.dcQuantizers[f.components[0].quantizer])
	for range end - first {
		for row := range f.down {
			for column := range f.across {
				start, dc := s.skipBlock(channels[0])
				if dc == 0 {
					return false
				}
				level += dcChange(start, dc)
				// A DC coefficient is eight times its block's mean distance from mid-grey.
				means.Pix[(y+row)*means.Stride+x+column] = uint8(min(max(128+(level*quantizer+4)>>3, 0), 255))
			}
		}
		for _, chroma := range channels[1:] {
			if _, dc := s.skipBlock(chroma); dc == 0 {
				return false
			}
		}
		if x += f.across; x == means.Stride {
			x, y = 0, y+f.down
		}
	}
	return s.usedUp()
}

func divideUp(a, b int) int { return (a + b - 1) / b }
