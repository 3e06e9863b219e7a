package scenes

import (
	"image"
	"image/color"
	"image/draw"
	"math"

	"golang.org/x/image/vector"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// A polygon is a flat list of x, y pairs, as in COCO.
type polygon []float64

// A part is a polygon in one colour.
type part struct {
	color   color.RGBA
	outline polygon
}

// A figure is parts painted in order.
type figure []part

func rectangle(x0, y0, x1, y1 float64) polygon { return polygon{x0, y0, x1, y0, x1, y1, x0, y1} }

func disc(x, y, radius float64) polygon { return regular(32, x, y, radius, 0) }

// regular returns a regular polygon whose first corner is the given fraction of a turn round.
func regular(corners int, x, y, radius, turn float64) polygon {
	var outline polygon
	for corner := range corners {
		cornerX, cornerY := around(x, y, radius, turn+float64(corner)/float64(corners))
		outline = append(outline, cornerX, cornerY)
	}
	return outline
}

// around returns the point on a circle that is a fraction of a turn clockwise from its right.
func around(x, y, radius, turn float64) (float64, float64) {
	sin, cos := math.Sincos(2 * math.Pi * turn)
	return x + radius*cos, y + radius*sin
}

func (f figure) bounds() geom.Box {
	box := geom.Box{X0: math.Inf(1), Y0: math.Inf(1), X1: math.Inf(-1), Y1: math.Inf(-1)}
	for _, p := range f {
		for i := 0; i < len(p.outline); i += 2 {
			x, y := p.outline[i], p.outline[i+1]
			box = geom.Box{X0: min(box.X0, x), Y0: min(box.Y0, y), X1: max(box.X1, x), Y1: max(box.Y1, y)}
		}
	}
	return box
}

// place returns the figure with a long side of size, standing with the middle of its base at (x, y).
func (f figure) place(x, y, size float64) figure {
	box := f.bounds()
	middle, _ := box.Center()
	scale := size / max(box.Width(), box.Height())
	placed := make(figure, len(f))
	for n, p := range f {
		placed[n].color = p.color
		for i := 0; i < len(p.outline); i += 2 {
			placed[n].outline = append(placed[n].outline,
				hundredths(x+(p.outline[i]-middle)*scale), hundredths(y+(p.outline[i+1]-box.Y1)*scale))
		}
	}
	return placed
}

// times returns the figure on a canvas that is scale times as large.
func (f figure) times(scale float64) figure {
	if scale == 1 {
		return f
	}
	scaled := make(figure, len(f))
	for n, p := range f {
		scaled[n].color = p.color
		for _, coordinate := range p.outline {
			scaled[n].outline = append(scaled[n].outline, hundredths(coordinate*scale))
		}
	}
	return scaled
}

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }

func (f figure) paint(canvas draw.Image) {
	for _, p := range f {
		area := figure{p}.pixels()
		raster := vector.NewRasterizer(area.Dx(), area.Dy())
		for i := 0; i < len(p.outline); i += 2 {
			x, y := float32(p.outline[i])-float32(area.Min.X), float32(p.outline[i+1])-float32(area.Min.Y)
			if i == 0 {
				raster.MoveTo(x, y)
			} else {
				raster.LineTo(x, y)
			}
		}
		raster.ClosePath()
		coverage := image.NewAlpha(raster.Bounds())
		raster.Draw(coverage, coverage.Rect, image.Opaque, image.Point{})
		draw.DrawMask(canvas, area, image.NewUniform(p.color), image.Point{}, coverage, image.Point{}, draw.Over)
	}
}

// pixels returns the whole pixels that the figure touches.
func (f figure) pixels() image.Rectangle {
	box := f.bounds()
	return image.Rect(int(math.Floor(box.X0)), int(math.Floor(box.Y0)), int(math.Ceil(box.X1)), int(math.Ceil(box.Y1)))
}

// area returns the number of pixels that the figure covers.
func (f figure) area() float64 {
	mask := image.NewRGBA(f.pixels())
	f.paint(mask)
	total := 0
	for i := 3; i < len(mask.Pix); i += 4 {
		total += int(mask.Pix[i])
	}
	return hundredths(float64(total) / 255)
}
