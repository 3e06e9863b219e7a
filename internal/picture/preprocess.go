package picture

import (
	"image"
	"image/color"

	"github.com/disintegration/imaging"
)

// maxSquareSide bounds the memory that padding a long, thin image can take, to 256 MB.
const maxSquareSide = 8192

// Preprocessor holds every setting that decides a model's input pixels, so two equal values give
// equal pixels. [LoadLLaVA] and [LoadSmolVLM] read one from a checkpoint.
type Preprocessor struct {
	// Size is the side of a tile, which is the square that the vision encoder takes.
	Size int `json:"size"`
	// Split puts a grid of detailed tiles before the global view.
	Split bool `json:"split"`
	// LongestEdge, unless zero, is the length to which the longer side is scaled first.
	LongestEdge int `json:"longest_edge"`
	// Pad centres the global view in a square of PadColor, where it would otherwise be stretched.
	Pad      bool     `json:"pad"`
	PadColor [3]uint8 `json:"pad_color"`
	Filter   Filter   `json:"filter"`
	// A sample of 0 to 255 becomes (sample*Rescale - Mean) / Std.
	Rescale float64    `json:"rescale"`
	Mean    [3]float64 `json:"mean"`
	Std     [3]float64 `json:"std"`
}

// Grid returns the tiles that [Preprocessor.Pixels] gives beside the global view, for an image of
// this size. It is 0, 0 for an image that is not split.
func (p Preprocessor) Grid(width, height int) (rows, cols int) {
	layout := p.layout(image.Pt(width, height))
	return layout.rows, layout.cols
}

// Pixels returns the encoder's input for an image that is not empty, as [tiles, 3, Size, Size]:
// the grid's tiles row by row, and then the global view. Transparency is blended onto white.
func (p Preprocessor) Pixels(img image.Image) []float32 {
	layout := p.layout(img.Bounds().Size())
	canvas := overWhite(img)
	for _, size := range layout.resizes {
		canvas = p.Filter.resize(canvas, size)
	}

	levels := p.levels()
	tileLength := 3 * p.Size * p.Size
	tiles := layout.rows * layout.cols
	pixels := make([]float32, (tiles+1)*tileLength)
	for i := range tiles {
		corner := image.Pt(i%layout.cols, i/layout.cols).Mul(p.Size)
		p.writeTile(pixels[i*tileLength:], canvas, corner, levels)
	}
	p.writeTile(pixels[tiles*tileLength:], p.globalView(canvas), image.Point{}, levels)
	return pixels
}

// globalView fits a whole image into one tile.
func (p Preprocessor) globalView(img *image.NRGBA) *image.NRGBA {
	if p.Pad {
		img = p.padToSquare(img)
	}
	return p.Filter.resize(img, image.Pt(p.Size, p.Size))
}

// padToSquare returns an image that resizes to the same tile as img in the middle of a square.
func (p Preprocessor) padToSquare(img *image.NRGBA) *image.NRGBA {
	size := img.Rect.Size()
	if size.X == size.Y {
		return img
	}
	if max(size.X, size.Y) > maxSquareSide {
		size = scaleLongerSide(size, maxSquareSide, atLeastOne)
		img = p.Filter.resize(img, size)
	}
	background := color.NRGBA{R: p.PadColor[0], G: p.PadColor[1], B: p.PadColor[2], A: 255}
	if size.X > size.Y {
		// A square is resized along its rows first, which leaves rows of padding as they are.
		narrowed := p.Filter.resize(img, image.Pt(p.Size, size.Y))
		return paste(narrowed, imaging.New(p.Size, size.X, background), image.Pt(0, (size.X-size.Y)/2))
	}
	return paste(img, imaging.New(size.Y, size.Y, background), image.Pt((size.Y-size.X)/2, 0))
}

// paste overwrites a part of canvas, without the copy of it that imaging.Paste makes.
func paste(img, canvas *image.NRGBA, corner image.Point) *image.NRGBA {
	for y := range img.Rect.Dy() {
		copy(canvas.Pix[canvas.PixOffset(corner.X, corner.Y+y):], img.Pix[y*img.Stride:][:4*img.Rect.Dx()])
	}
	return canvas
}

// levels returns the normalised value of every sample, by channel.
func (p Preprocessor) levels() *[3][256]float32 {
	var levels [3][256]float32
	for channel := range levels {
		for sample := range levels[channel] {
			rescaled := float32(float64(sample) * p.Rescale)
			levels[channel][sample] = (rescaled - float32(p.Mean[channel])) / float32(p.Std[channel])
		}
	}
	return &levels
}

// writeTile normalises the tile of img at corner into the three planes at the start of out.
func (p Preprocessor) writeTile(out []float32, img *image.NRGBA, corner image.Point, levels *[3][256]float32) {
	for y := range p.Size {
		row := img.Pix[img.PixOffset(corner.X, corner.Y+y):]
		for channel := range levels {
			line := out[(channel*p.Size+y)*p.Size:][:p.Size]
			for x := range line {
				line[x] = levels[channel][row[4*x+channel]]
			}
		}
	}
}
