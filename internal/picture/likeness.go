package picture

import (
	"image"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/internal/picture/jpegscan"
)

// A Likeness is a fingerprint of an upright picture that outlasts re-encoding and resizing. It is
// mostly a small grey thumbnail, so it overlooks hue and tiny details. Its bytes may be stored.
//
// The zero value stands for a picture too plain or too small to tell from others, and matches nothing.
type Likeness [firstCell + cellsPerSide*cellsPerSide]byte

// The bytes of a likeness. All after the first are traits, scaled so that one leeway suits them all.
const (
	leewayByte = iota // how far each trait may be from its true value
	aspectByte
	brightnessByte
	contrastByte
	firstCell // the thumbnail, by rows
)

const (
	cellsPerSide = 12
	blockSide    = jpegscan.BlockSide

	// minDetail is the least [thumbnail.detail] of a picture that is not plain, in grey levels.
	minDetail = 4
	// contrastFloor is added to a thumbnail's range, so that noise in a dull one is not blown up.
	contrastFloor = 30
)

// Matches reports whether two likenesses seem to be of one picture.
func (l *Likeness) Matches(other *Likeness) bool {
	leeway := int(l[leewayByte]) + int(other[leewayByte])
	for i := aspectByte; i < len(l); i++ {
		if gap := int(l[i]) - int(other[i]); max(gap, -gap) > leeway {
			return false
		}
	}
	return !l.isZero() && !other.isZero()
}

func (l *Likeness) isZero() bool { return l[leewayByte] == 0 }

// newLikeness takes the mean luma of each block of the stored pixels.
func newLikeness(means *image.Gray, header Header) (l Likeness) {
	shortSide := min(header.Width, header.Height)
	if shortSide < cellsPerSide*blockSide {
		return Likeness{}
	}
	cells := newThumbnail(means, header)
	if cells.detail() < minDetail {
		return Likeness{}
	}
	brightness, contrast := 0.0, slices.Max(cells[:])-slices.Min(cells[:])+contrastFloor
	for _, cell := range cells {
		brightness += cell / float64(len(cells))
	}

	// The fewer blocks a cell has, the more it depends on where their edges fall.
	l[leewayByte] = uint8(min(max(1500/shortSide, 2), 9))
	l[aspectByte] = toByte(128 + 160*math.Log(float64(header.Width)/float64(header.Height)))
	l[brightnessByte] = toByte(brightness)
	l[contrastByte] = toByte(100 * math.Log(contrast/contrastFloor))

	stored := image.NewNRGBA(image.Rect(0, 0, cellsPerSide, cellsPerSide))
	for i, cell := range cells {
		stored.Pix[4*i], stored.Pix[4*i+3] = toByte(128+200*(cell-brightness)/contrast), 255
	}
	upright := turnUpright(stored, header.Orientation)
	for i := range cells {
		l[firstCell+i] = upright.Pix[4*i]
	}
	return l
}

func toByte(value float64) uint8 { return uint8(min(max(value, 0), 255) + 0.5) }
