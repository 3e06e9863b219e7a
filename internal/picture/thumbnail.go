package picture

import (
	"image"
	"math"
	"sync/atomic"
)

// A thumbnail is a picture's luma, blurred and sampled on a square grid, by rows.
type thumbnail [cellsPerSide * cellsPerSide]float64

// newThumbnail takes the mean luma of each block of the stored pixels, and does not turn them.
func newThumbnail(means *image.Gray, header Header) (t thumbnail) {
	width, height := header.StoredSize()
	columns, line := kernelsFor(width), make([]float64, means.Rect.Dx())
	for y, row := range kernelsFor(height) {
		clear(line)
		for i, weight := range row.weights {
			for x, mean := range means.Pix[(row.first+i)*means.Stride:][:len(line)] {
				line[x] += weight * levelValues[mean]
			}
		}
		for x, column := range columns {
			for i, weight := range column.weights {
				t[y*cellsPerSide+x] += weight * line[column.first+i]
			}
		}
	}
	return t
}

// detail measures the strongest corner. A blank, a gradient and a level horizon have none.
func (t *thumbnail) detail() (strongest float64) {
	for y := range cellsPerSide - 1 {
		above, below := t[y*cellsPerSide:], t[(y+1)*cellsPerSide:]
		for x := range cellsPerSide - 1 {
			strongest = max(strongest, math.Abs(above[x]-above[x+1]-below[x]+below[x+1]))
		}
	}
	return strongest
}

// A kernel weighs a run of blocks into one cell.
type kernel struct {
	first   int
	weights []float64
}

// levelValues spares a conversion in the innermost loop.
var levelValues = func() (all [256]float64) {
	for i := range all {
		all[i] = float64(i)
	}
	return all
}()

// usualKernels keeps those of sides up to its length, which most images share.
var usualKernels [2048]atomic.Pointer[[cellsPerSide]kernel]

func kernelsFor(pixels int) *[cellsPerSide]kernel {
	if pixels >= len(usualKernels) {
		return new(newKernels(pixels))
	}
	if usualKernels[pixels].Load() == nil {
		usualKernels[pixels].Store(new(newKernels(pixels)))
	}
	return usualKernels[pixels].Load()
}

// newKernels returns a Gaussian for each cell along a side of so many pixels. Together with the
// blocks' own blur, its deviation is half a cell at any size. Plain averages over cells would
// change several times more when a picture is resized.
func newKernels(pixels int) (kernels [cellsPerSide]kernel) {
	cell := float64(pixels) / cellsPerSide
	variance, reach := cell*cell/4-blockSide*blockSide/12.0, 1.5*cell
	weights := make([]float64, 0, 3*pixels/blockSide+2*cellsPerSide)
	for i := range kernels {
		centre, total := (float64(i)+0.5)*cell, 0.0
		first := max(int(centre-reach), 0) / blockSide
		for start := first * blockSide; start < min(int(centre+reach), pixels); start += blockSide {
			size := float64(min(blockSide, pixels-start))
			distance := float64(start) + size/2 - centre
			weight := size * math.Exp(-distance*distance/(2*variance))
			weights, total = append(weights, weight), total+weight
		}
		for j := range weights {
			weights[j] /= total
		}
		kernels[i], weights = kernel{first, weights}, weights[len(weights):]
	}
	return kernels
}

// blockMeans returns the mean luma of each block, as a scan of the picture's JPEG file would.
func blockMeans(img *image.NRGBA) *image.Gray {
	size := img.Rect.Size()
	means := image.NewGray(image.Rectangle{Max: size.Add(image.Pt(blockSide-1, blockSide-1)).Div(blockSide)})
	for i := range means.Pix {
		x, y := i%means.Stride*blockSide, i/means.Stride*blockSide
		width, height := min(blockSide, size.X-x), min(blockSide, size.Y-y)
		var r, g, b int
		for row := range height {
			for p := img.Pix[img.PixOffset(x, y+row):][:4*width]; len(p) >= 4; p = p[4:] {
				r, g, b = r+int(p[0]), g+int(p[1]), b+int(p[2])
			}
		}
		means.Pix[i] = toByte(float64(299*r+587*g+114*b) / float64(1000*width*height))
	}
	return means
}
