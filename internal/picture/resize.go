package picture

import (
	"encoding/binary"
	"image"
	"math"
	"runtime"
	"sync"

	"github.com/disintegration/imaging"
)

// Filter is a resampling filter, numbered as in Pillow and in a checkpoint's "resample" setting.
type Filter int

// The filters that are implemented.
const (
	Lanczos  Filter = 1
	Bilinear Filter = 2
	Bicubic  Filter = 3
)

var kernels = map[Filter]imaging.ResampleFilter{
	Lanczos:  imaging.Lanczos,
	Bilinear: imaging.Linear,
	Bicubic:  imaging.CatmullRom,
}

// fractionBits is the precision of Pillow's integer weights. With the same arithmetic, pixels equal
// those that the models were trained on. imaging.Resize is a level off here and there, and slower.
const fractionBits = 22

// resize scales an opaque image in two passes, in the order of Pillow 13: along the rows first,
// unless the height loses more than twice the pixels that the width does. The order shows at hard
// edges, because the first pass clips its overshoot.
func (f Filter) resize(img *image.NRGBA, size image.Point) *image.NRGBA {
	if loss := img.Rect.Size().Sub(size); loss.Y > max(2*loss.X, 0) {
		img = f.resizeColumns(img, size.Y)
	}
	return f.resizeColumns(f.resizeRows(img, size.X), size.Y)
}

func (f Filter) resizeRows(img *image.NRGBA, width int) *image.NRGBA {
	if img.Rect.Dx() == width {
		return img
	}
	out := image.NewNRGBA(image.Rect(0, 0, width, img.Rect.Dy()))
	f.resample(rowsOf(out), rowsOf(img))
	return out
}

func (f Filter) resizeColumns(img *image.NRGBA, height int) *image.NRGBA {
	if img.Rect.Dy() == height {
		return img
	}
	out := image.NewNRGBA(image.Rect(0, 0, img.Rect.Dx(), height))
	f.resample(columnsOf(out), columnsOf(img))
	return out
}

// lines are an image's rows or its columns. Pixel i of line n is at pix[n*stride+i*step].
type lines struct {
	pix                         []byte
	count, length, stride, step int
}

func rowsOf(img *image.NRGBA) lines {
	return lines{img.Pix, img.Rect.Dy(), img.Rect.Dx(), img.Stride, 4}
}

func columnsOf(img *image.NRGBA) lines {
	return lines{img.Pix, img.Rect.Dx(), img.Rect.Dy(), 4, img.Stride}
}

// A window is the weights of the source pixels, from start on, that make one output pixel.
type window struct {
	start   int
	weights []int64
}

func (f Filter) windows(from, to int) []window {
	kernel, scale := kernels[f], float64(from)/float64(to)
	stretch := max(scale, 1)
	windows := make([]window, to)
	var exact []float64
	for i := range windows {
		centre, reach := (float64(i)+0.5)*scale, kernel.Support*stretch
		start, end := max(int(centre-reach+0.5), 0), min(int(centre+reach+0.5), from)
		exact = exact[:0]
		total := 0.0
		for x := start; x < end; x++ {
			weight := kernel.Kernel((float64(x) + 0.5 - centre) / stretch)
			exact, total = append(exact, weight), total+weight
		}
		windows[i] = window{start, make([]int64, len(exact))}
		for j, weight := range exact {
			windows[i].weights[j] = int64(math.Round(weight / total * (1 << fractionBits)))
		}
	}
	return windows
}

// A twin is a pixel of two neighbouring lines, one in each half of a word, so that one multiplication serves both.
type twin struct{ r, g, b int64 }

// resample fills each line of out from the same line of in, on all cores if the image is large.
func (f Filter) resample(out, in lines) {
	const pixelsWorthACore = 1 << 19
	windows := f.windows(in.length, out.length)
	cores := min(runtime.GOMAXPROCS(0), 1+in.count*max(in.length, out.length)/pixelsWorthACore)
	var all sync.WaitGroup
	for core := range cores {
		all.Go(func() { resampleLines(out, in, windows, core*in.count/cores, (core+1)*in.count/cores) })
	}
	all.Wait()
}

// resampleLines takes a band of lines at a time, so that columns too are read and written in whole cache lines.
func resampleLines(out, in lines, windows []window, start, end int) {
	const band = 16
	twins := make([]twin, band/2*in.length)
	for first := start; first < end; first += band {
		last := min(first+band, end) - 1
		for i := range in.length {
			for n, at := first, i; n <= last; n, at = n+2, at+in.length {
				twins[at] = in.twin(n, min(n+1, last), i)
			}
		}
		for i, w := range windows {
			for n, at := first, w.start; n <= last; n, at = n+2, at+in.length {
				out.setTwin(n, min(n+1, last), i, weigh(twins[at:], w.weights))
			}
		}
	}
}

func weigh(pixels []twin, weights []int64) twin {
	const half = 1 << (fractionBits - 1) * (1<<32 + 1) // rounds both lines to the nearest level
	sum := twin{half, half, half}
	pixels = pixels[:len(weights)]
	for i, weight := range weights {
		p := &pixels[i]
		sum = twin{sum.r + p.r*weight, sum.g + p.g*weight, sum.b + p.b*weight}
	}
	return sum
}

func (l *lines) twin(a, b, i int) twin {
	const samples = 0xff<<32 | 0xff
	both := int64(binary.LittleEndian.Uint32(l.pix[a*l.stride+i*l.step:])) |
		int64(binary.LittleEndian.Uint32(l.pix[b*l.stride+i*l.step:]))<<32
	return twin{both & samples, both >> 8 & samples, both >> 16 & samples}
}

func (l *lines) setTwin(a, b, i int, sum twin) {
	const opaque = 0xff<<56 | 0xff<<24
	both := levelsOf(sum.r) | levelsOf(sum.g)<<8 | levelsOf(sum.b)<<16 | opaque
	binary.LittleEndian.PutUint32(l.pix[a*l.stride+i*l.step:], uint32(both))
	binary.LittleEndian.PutUint32(l.pix[b*l.stride+i*l.step:], uint32(both>>32))
}

// levelsOf clips both halves of a sum to 8-bit samples. A negative low half has borrowed from the high one.
func levelsOf(sum int64) uint64 {
	low := int64(int32(sum))
	high := (sum - low) >> 32
	return uint64(min(max(low>>fractionBits, 0), 255) | min(max(high>>fractionBits, 0), 255)<<32)
}
