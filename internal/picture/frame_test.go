package picture

import (
	"image"
	"image/color"
	"math"
	"testing"

	"github.com/disintegration/imaging"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// brightCenter returns the centre of brightness of the global view's last channel, as shares of its side.
func brightCenter(p Preprocessor, img image.Image) (x, y float64) {
	pixels := p.Pixels(img)
	total := 0.0
	for i, value := range pixels[len(pixels)-p.Size*p.Size:] {
		x += float64(value) * (float64(i%p.Size) + 0.5)
		y += float64(value) * (float64(i/p.Size) + 0.5)
		total += float64(value)
	}
	return x / total / float64(p.Size), y / total / float64(p.Size)
}

func TestFrameSaysWhereAPixelLands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := Preprocessor{
			Size: 96, Pad: rapid.Bool().Draw(t, "pad"), LongestEdge: rapid.SampledFrom([]int{0, 77}).Draw(t, "longest edge"),
			Filter: Bilinear, Rescale: 1, Std: [3]float64{1, 1, 1},
		}
		corner := image.Pt(rapid.IntRange(0, 9).Draw(t, "left"), rapid.IntRange(0, 9).Draw(t, "top"))
		size := image.Pt(rapid.IntRange(3, 20).Draw(t, "width"), rapid.IntRange(3, 20).Draw(t, "height"))
		view := image.Rectangle{Min: corner, Max: corner.Add(size)}
		mark := corner.Add(image.Pt(rapid.IntRange(1, size.X-2).Draw(t, "x"), rapid.IntRange(1, size.Y-2).Draw(t, "y")))
		img := imaging.New(30, 30, color.Black)
		img.Set(mark.X, mark.Y, color.White)

		x, y := brightCenter(p, Cut(img, new(geom.Of(view)), nil))
		landed := geom.Sized(x, y, 0, 0).OutOf(p.Frame(view))
		// Padding split evenly, and not in whole pixels, would be half a pixel off.
		if !(math.Hypot(landed.X0-float64(mark.X)-0.5, landed.Y0-float64(mark.Y)-0.5) < 0.05) {
			t.Fatalf("the pixel at %v landed at (%v, %v)", mark, landed.X0, landed.Y0)
		}
	})
}

func TestFrameOfALongStrip(t *testing.T) {
	// The strip is halved before it is padded, so its 3 rows become 1, after 4095 rows of padding.
	got := Preprocessor{Pad: true}.Frame(image.Rect(0, 0, 2*maxSquareSide, 3))
	if want := geom.Sized(0, -4095*3, 2*maxSquareSide, 3*maxSquareSide); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
