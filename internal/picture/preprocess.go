package picture

import (
	"errors"
	"fmt"
	"image"
	"image/color"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// maxSquareSide bounds the memory that padding a long, thin image can take, to 256 MB.
const maxSquareSide = 8192

// Preprocessor holds every setting that decides a model's input pixels, so two equal values give
// equal pixels. [LoadLLaVA] and its like read one from a checkpoint.
type Preprocessor struct {
	// Size is the side of a tile, which is the square that the vision encoder takes.
	Size int `json:"size"`
	// Split shows an image in detail, by the Scheme. Without it, every image is one tile.
	Split  bool   `json:"split"`
	Scheme Scheme `json:"scheme"`
	// Grids are the columns and rows that the scheme chooses from.
	Grids []image.Point `json:"grids"`
	// A [NativeSize] view's sides are multiples of Cell, and its area is within these limits.
	Cell      int `json:"cell"`
	MinPixels int `json:"min_pixels"`
	MaxPixels int `json:"max_pixels"`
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

// LimitPixels lowers the largest area of a [NativeSize] view.
func (p *Preprocessor) LimitPixels(most int) error {
	if p.Scheme != NativeSize {
		return errors.New("a limit on pixels needs a model that takes any size, such as Qwen2.5-VL")
	}
	if most < p.MinPixels {
		return fmt.Errorf("the limit on pixels is %d, and the model needs at least %d", most, p.MinPixels)
	}
	p.MaxPixels = min(p.MaxPixels, most)
	return nil
}

// Tile returns the size of each of those tiles, and of the global view.
func (p Preprocessor) Tile(size image.Point) image.Point { return p.layout(size).tile }

// Pixels returns the encoder's input for an image that is not empty, as [tiles, 3, height, width]:
// the grid's tiles row by row, and then the global view. Transparency is blended onto white.
func (p Preprocessor) Pixels(img image.Image) []float32 {
	layout := p.layout(img.Bounds().Size())
	canvas := overWhite(img)
	for _, size := range layout.resizes {
		canvas = p.Filter.resize(canvas, size)
	}

	levels := newLevels(p.Rescale, p.Mean, p.Std)
	tile, tileLength := image.Rectangle{Max: layout.tile}, 3*area(layout.tile)
	tiles := layout.rows * layout.cols
	pixels := make([]float32, (tiles+1)*tileLength)
	if tiles > 0 {
		grid := p.grid(canvas, layout)
		for i := range tiles {
			corner := image.Pt(i%layout.cols, i/layout.cols).Mul(p.Size)
			levels.write(pixels[i*tileLength:], layout.tile, grid, tile.Add(corner))
		}
	}
	levels.write(pixels[tiles*tileLength:], layout.tile, p.globalView(canvas, layout.tile), tile)
	return pixels
}

// grid returns the picture that tiles are cut from. Where the image does not reach, it is black.
func (p Preprocessor) grid(img *image.NRGBA, l layout) *image.NRGBA {
	img = p.Filter.resize(img, l.fitted)
	size := image.Pt(l.cols, l.rows).Mul(p.Size)
	if size == l.fitted {
		return img
	}
	return paste(img, image.NewNRGBA(image.Rectangle{Max: size}), size.Sub(l.fitted).Div(2))
}

// Frame returns the box of source pixels that the global view covers when the model is shown view.
// Padding makes it reach beyond view.
func (p Preprocessor) Frame(view image.Rectangle) geom.Box {
	if !p.Pad || view.Empty() {
		return geom.Of(view)
	}
	size := view.Size()
	if resizes := p.layout(size).resizes; len(resizes) > 0 {
		size = resizes[len(resizes)-1]
	}
	size, corner := placeInSquare(size)
	side := float64(max(size.X, size.Y))
	scaleX, scaleY := float64(view.Dx())/float64(size.X), float64(view.Dy())/float64(size.Y)
	return geom.Sized(float64(view.Min.X)-float64(corner.X)*scaleX, float64(view.Min.Y)-float64(corner.Y)*scaleY,
		side*scaleX, side*scaleY)
}

// globalView fits a whole image into one tile.
func (p Preprocessor) globalView(img *image.NRGBA, tile image.Point) *image.NRGBA {
	if p.Pad {
		img = p.padToSquare(img)
	}
	return p.Filter.resize(img, tile)
}

// padToSquare returns an image that resizes to the same tile as img in the middle of a square.
func (p Preprocessor) padToSquare(img *image.NRGBA) *image.NRGBA {
	if img.Rect.Dx() == img.Rect.Dy() {
		return img
	}
	size, corner := placeInSquare(img.Rect.Size())
	img = p.Filter.resize(img, size)
	background := color.NRGBA{R: p.PadColor[0], G: p.PadColor[1], B: p.PadColor[2], A: 255}
	if size.X > size.Y {
		// A square is resized along its rows first, which leaves rows of padding as they are.
		narrowed := p.Filter.resize(img, image.Pt(p.Size, size.Y))
		return paste(narrowed, imaging.New(p.Size, size.X, background), corner)
	}
	return paste(img, imaging.New(size.Y, size.Y, background), corner)
}

// placeInSquare returns the size and the top left corner that an image has in its padded square.
func placeInSquare(size image.Point) (placed, corner image.Point) {
	if max(size.X, size.Y) > maxSquareSide {
		size = scaleLongerSide(size, maxSquareSide, atLeastOne)
	}
	side := max(size.X, size.Y)
	return size, image.Pt(side, side).Sub(size).Div(2)
}

// paste overwrites a part of canvas, without the copy of it that imaging.Paste makes.
func paste(img, canvas *image.NRGBA, corner image.Point) *image.NRGBA {
	for y := range img.Rect.Dy() {
		copy(canvas.Pix[canvas.PixOffset(corner.X, corner.Y+y):], img.Pix[y*img.Stride:][:4*img.Rect.Dx()])
	}
	return canvas
}

// levels holds the normalised value of every sample, by channel.
type levels [3][256]float32

func newLevels(rescale float64, mean, std [3]float64) *levels {
	var l levels
	for channel := range l {
		for sample := range l[channel] {
			rescaled := float32(float64(sample) * rescale)
			l[channel][sample] = (rescaled - float32(mean[channel])) / float32(std[channel])
		}
	}
	return &l
}

// write normalises a part of img into the top left corner of the three planes at the start of out.
func (l *levels) write(out []float32, plane image.Point, img *image.NRGBA, part image.Rectangle) {
	for y := range part.Dy() {
		row := img.Pix[img.PixOffset(part.Min.X, part.Min.Y+y):]
		for channel := range l {
			line := out[(channel*plane.Y+y)*plane.X:][:part.Dx()]
			for x := range line {
				line[x] = l[channel][row[4*x+channel]]
			}
		}
	}
}
