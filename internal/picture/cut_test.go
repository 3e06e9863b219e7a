package picture

import (
	"bytes"
	"image"
	"image/color"
	"slices"
	"testing"

	"github.com/disintegration/imaging"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func drawSpeckles(t *rapid.T, size image.Point) *image.Gray {
	speckles := image.NewGray(image.Rectangle{Max: size})
	speckles.Pix = rapid.SliceOfN(rapid.SampledFrom([]uint8{0, 255}), len(speckles.Pix), len(speckles.Pix)).Draw(t, "speckles")
	return speckles
}

func TestMasksTurnAsPixelsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored := drawSpeckles(t, image.Pt(rapid.IntRange(1, 7).Draw(t, "width"), rapid.IntRange(1, 7).Draw(t, "height")))
		m := mask.FromGray(stored, stored.Rect.Dy(), stored.Rect.Dx())
		for orientation := 1; orientation <= 8; orientation++ {
			want, got := turnUpright(toNRGBA(stored), orientation), m.Upright(orientation)
			if image.Pt(got.Width, got.Height) != want.Rect.Size() || !bytes.Equal(toNRGBA(got.Window(want.Rect)).Pix, want.Pix) {
				t.Fatalf("orientation %d turns %v into %v", orientation, m, got)
			}
		}
	})
}

func TestCutCropsAndDims(t *testing.T) {
	part := image.Rect(5, 3, 17, 11)
	opaque, translucent := testkit.Must(Decode(fixture("scenes/wide.png"))), testkit.Must(Decode(fixture("scenes/alpha.png")))
	before := slices.Concat(opaque.Pix, translucent.Pix)
	withoutSubImage := struct{ image.Image }{opaque.SubImage(part)}
	images := []image.Image{imaging.Crop(opaque, part), opaque.SubImage(part), translucent.SubImage(part), withoutSubImage}

	rapid.Check(t, func(t *rapid.T) {
		img := images[rapid.IntRange(0, len(images)-1).Draw(t, "image")]
		view := image.Rectangle{Max: part.Size()}
		var box *geom.Box
		if rapid.Bool().Draw(t, "has a box") {
			sides := rapid.SliceOfN(rapid.Float64Range(-2, 14), 4, 4).Draw(t, "box")
			box = new(geom.Sized(sides[0], sides[1], sides[2], sides[3]))
			view = box.Pixels(view)
		}
		var keep *mask.Mask
		speckles := drawSpeckles(t, part.Size())
		if rapid.Bool().Draw(t, "has a mask") {
			keep = new(mask.FromGray(speckles, part.Dy(), part.Dx()))
		}

		whole, got := overWhite(img), overWhite(Cut(img, box, keep))
		if got.Rect.Size() != view.Size() || !bytes.Equal(slices.Concat(opaque.Pix, translucent.Pix), before) {
			t.Fatalf("cut %v for the view %v, or changed the image", got.Rect, view)
		}
		for y := view.Min.Y; y < view.Max.Y; y++ {
			for x := view.Min.X; x < view.Max.X; x++ {
				want := whole.NRGBAAt(x, y)
				if keep != nil && speckles.GrayAt(x, y).Y == 0 {
					want = color.NRGBA{want.R / 3, want.G / 3, want.B / 3, 255}
				}
				if pixel := got.NRGBAAt(x-view.Min.X, y-view.Min.Y); pixel != want {
					t.Fatalf("pixel (%d, %d) = %v, want %v", x, y, pixel, want)
				}
			}
		}
	})
}

func TestCutOfEverythingIsTheImageItself(t *testing.T) {
	img := image.NewGray(image.Rect(2, 3, 6, 7))
	if Cut(img, nil, nil) != image.Image(img) {
		t.Error("got another image")
	}
}
