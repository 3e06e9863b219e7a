package erase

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

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func TestFillChangesOnlyTheHoleAndNeverReadsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width, height := rapid.IntRange(1, 12).Draw(t, "width"), rapid.IntRange(1, 12).Draw(t, "height")
		whole := image.NewNRGBA(image.Rect(0, 0, width+3, height+2))
		whole.Pix = rapid.SliceOfN(rapid.Byte(), len(whole.Pix), len(whole.Pix)).Draw(t, "pixels")
		img := whole.SubImage(image.Rect(3, 2, width+3, height+2)).(*image.NRGBA)
		hole := image.NewGray(image.Rect(0, 0, width, height))
		hole.Pix = rapid.SliceOfN(rapid.ByteMax(rapid.Byte().Draw(t, "most")), width*height, width*height).Draw(t, "hole")

		before := imaging.Clone(img)
		filled, other := imaging.Clone(Fill(img, hole)), imaging.Clone(img)
		if !bytes.Equal(other.Pix, before.Pix) {
			t.Fatal("the original changed")
		}
		for i := range other.Pix {
			if hole.Pix[i/4] != 0 {
				other.Pix[i] = ^other.Pix[i]
			} else if filled.Pix[i] != before.Pix[i] {
				t.Fatalf("pixel %d changed", i/4)
			}
		}
		if !bytes.Equal(Fill(other, hole).Pix, filled.Pix) {
			t.Fatal("the fill depends on what is in the hole")
		}
	})
}

// A plane is the smoothest surface through its own rim, so it is what an exact fill would restore.
func TestFillContinuesAGradient(t *testing.T) {
	img := image.NewNRGBA(image.Rect(0, 0, 201, 151))
	for i := range 201 * 151 {
		x, y := i%201, i/201
		img.SetNRGBA(x, y, color.NRGBA{uint8(x), uint8(y), 77, 255})
	}
	filled := Fill(img, Hole(img.Rect.Max, []geom.Box{geom.Sized(41, 30, 110, 85)}, nil))
	for i, want := range img.Pix {
		tolerance := []int{3, 3, 0, 0}[i%4]
		if off := int(filled.Pix[i]) - int(want); max(off, -off) > tolerance {
			t.Fatalf("sample %d is %d, want %d", i, filled.Pix[i], want)
		}
	}
}

func TestAHoleOverEverythingTurnsGrey(t *testing.T) {
	for _, size := range []image.Point{{1, 1}, {1, 50}, {33, 20}} {
		hole := Hole(size, []geom.Box{geom.Sized(-5, -5, 99, 99)}, nil)
		want := imaging.New(size.X, size.Y, color.Gray{128})
		if got := Fill(imaging.New(size.X, size.Y, color.White), hole); !bytes.Equal(got.Pix, want.Pix) {
			t.Errorf("%v gives %v", size, got.Pix)
		}
	}
}

func TestAHoleIsItsShapesAndAMargin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]image.Point{{40, 30}, {20, 300}}).Draw(t, "size")
		bounds, margin := image.Rectangle{Max: size}, map[int]int{30: 3, 300: 6}[size.Y]
		shapes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) image.Rectangle {
			corner := image.Pt(rapid.IntRange(0, size.X-1).Draw(t, "x"), rapid.IntRange(0, size.Y-1).Draw(t, "y"))
			return image.Rectangle{Max: image.Pt(rapid.IntRange(1, 9).Draw(t, "w"), rapid.IntRange(1, 9).Draw(t, "h"))}.Add(corner)
		}), 0, 4).Draw(t, "shapes")
		full := testkit.Must(mask.FromRuns([]int{0, size.X * size.Y}, size.Y, size.X))
		boxes, masks := []geom.Box{geom.Sized(-50, -50, 9, 9)}, []mask.Mask(nil)
		for _, shape := range shapes {
			if rapid.Bool().Draw(t, "box") {
				boxes = append(boxes, geom.Of(shape))
			} else {
				masks = append(masks, full.Clip(shape))
			}
		}
		hole := Hole(size, boxes, masks)
		if hole.Rect != bounds {
			t.Fatalf("the hole covers %v", hole.Rect)
		}
		for i, level := range hole.Pix {
			p := image.Pt(i%size.X, i/size.X)
			if near := slices.ContainsFunc(shapes, func(r image.Rectangle) bool { return p.In(r.Inset(-margin)) }); near != (level == 255) {
				t.Fatalf("%v is %d", p, level)
			}
		}
	})
}
