package geom

import (
	"image"
	"image/color"
	"testing"

	"github.com/disintegration/imaging"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

const width, height = 40, 20

// drawBox draws whole coordinates, so that the properties hold exactly.
func drawBox(t *rapid.T) Box {
	x, y := rapid.IntRange(0, width).Draw(t, "x"), rapid.IntRange(0, height).Draw(t, "y")
	w, h := rapid.IntRange(0, width-x).Draw(t, "w"), rapid.IntRange(0, height-y).Draw(t, "h")
	return Sized(float64(x), float64(y), float64(w), float64(h))
}

func TestGapAndOverlap(t *testing.T) {
	a := Box{0, 0, 10, 10}
	for _, test := range []struct {
		name         string
		b            Box
		gap, overlap float64
	}{
		{"inside", Box{2, 2, 4, 5}, 0, 6},
		{"overlapping", Box{8, 5, 20, 20}, 0, 10},
		{"touching", Box{10, 0, 20, 10}, 0, 0},
		{"beside", Box{17, 2, 20, 4}, 7, 0},
		{"diagonal", Box{13, 14, 20, 20}, 5, 0},
	} {
		if gap, overlap := a.Gap(test.b), a.Intersect(test.b).Area(); gap != test.gap || overlap != test.overlap {
			t.Errorf("%s: gap %v and overlap %v, want %v and %v", test.name, gap, overlap, test.gap, test.overlap)
		}
	}
}

func TestIntersectionIsSymmetricAndBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawBox(t), drawBox(t)
		shared := a.Intersect(b)
		if shared != b.Intersect(a) || shared.Area() > min(a.Area(), b.Area()) || (shared.Area() > 0 && a.Gap(b) > 0) {
			t.Fatalf("%v and %v share %v with a gap of %v", a, b, shared, a.Gap(b))
		}
	})
}

func TestUprightKeepsAreasAndGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawBox(t), drawBox(t)
		orientation := rapid.IntRange(1, 8).Draw(t, "orientation")
		turnedA, turnedB := a.Upright(orientation, width, height), b.Upright(orientation, width, height)
		if turnedA.Area() != a.Area() || turnedA.Gap(turnedB) != a.Gap(b) {
			t.Fatalf("%v and %v became %v and %v", a, b, turnedA, turnedB)
		}
	})
}

func TestUprightFollowsThePixels(t *testing.T) {
	stored := imaging.New(width, height, color.Black)
	stored.Set(3, 5, color.White)
	turns := []func(image.Image) *image.NRGBA{
		imaging.Clone, imaging.FlipH, imaging.Rotate180, imaging.FlipV,
		imaging.Transpose, imaging.Rotate270, imaging.Transverse, imaging.Rotate90,
	}
	for i, turn := range turns {
		x, y := Sized(3, 5, 1, 1).Upright(i+1, width, height).Center()
		if turn(stored).NRGBAAt(int(x), int(y)).R != 255 {
			t.Errorf("orientation %d: the box moved to (%v, %v), off its pixel", i+1, x, y)
		}
	}
}

func pixelsOf(b Box) image.Rectangle { return image.Rect(int(b.X0), int(b.Y0), int(b.X1), int(b.Y1)) }

func TestUnionContainsAndIoUFollowThePixels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawBox(t).Grow(1, 1), drawBox(t).Grow(1, 1)
		inA, inB := pixelsOf(a), pixelsOf(b)
		var shared, either float64
		for y := -1; y <= height; y++ {
			for x := -1; x <= width; x++ {
				if p := image.Pt(x, y); p.In(inA) && p.In(inB) {
					shared, either = shared+1, either+1
				} else if p.In(inA) || p.In(inB) {
					either++
				}
			}
		}
		if a.Union(b) != Of(inA.Union(inB)) || a.Contains(b) != inB.In(inA) || a.IoU(b) != shared/either {
			t.Fatalf("%v and %v: union %v, contains %v, IoU %v", a, b, a.Union(b), a.Contains(b), a.IoU(b))
		}
	})
	if got := (Box{}).IoU(Box{}); got != 0 {
		t.Errorf("boxes with no area have an IoU of %v", got)
	}
}

func TestGrow(t *testing.T) {
	if got := (Box{1, 2, 3, 8}).Grow(2, -1); got != (Box{-1, 3, 5, 7}) {
		t.Errorf("got %v", got)
	}
}
