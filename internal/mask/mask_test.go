package mask

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

// everywhere holds every canvas and rectangle that is drawn below.
var everywhere = image.Rect(-4, -4, 24, 24)

func drawRectangle(t *rapid.T) image.Rectangle {
	corner := image.Pt(rapid.IntRange(-3, 9).Draw(t, "x"), rapid.IntRange(-3, 9).Draw(t, "y"))
	size := image.Pt(rapid.IntRange(0, 12).Draw(t, "dx"), rapid.IntRange(0, 12).Draw(t, "dy"))
	return image.Rectangle{Min: corner, Max: corner.Add(size)}
}

// drawMask returns a mask made from a window that may overhang it, and the pixels that it should have.
func drawMask(t *rapid.T) (Mask, map[image.Point]bool) {
	canvas := image.Rect(0, 0, rapid.IntRange(1, 9).Draw(t, "width"), rapid.IntRange(1, 9).Draw(t, "height"))
	window := image.NewGray(everywhere).SubImage(drawRectangle(t)).(*image.Gray)
	pixels := map[image.Point]bool{}
	for y := window.Rect.Min.Y; y < window.Rect.Max.Y; y++ {
		for x := window.Rect.Min.X; x < window.Rect.Max.X; x++ {
			level := rapid.SampledFrom([]uint8{1, 0, 255}).Draw(t, "level")
			window.Pix[window.PixOffset(x, y)] = level
			if level != 0 && image.Pt(x, y).In(canvas) {
				pixels[image.Pt(x, y)] = true
			}
		}
	}
	return FromGray(window, canvas.Dy(), canvas.Dx()), pixels
}

func paint(r image.Rectangle, sets ...map[image.Point]bool) *image.Gray {
	window := image.NewGray(r)
	for _, pixels := range sets {
		for p := range pixels {
			if p.In(r) {
				window.Pix[window.PixOffset(p.X, p.Y)] = 255
			}
		}
	}
	return window
}

func TestAMaskKeepsItsPixels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, pixels := drawMask(t)
		var bounds image.Rectangle
		for p := range pixels {
			bounds = bounds.Union(image.Rect(p.X, p.Y, p.X+1, p.Y+1))
		}
		if err := m.Check(); err != nil || m.Area() != len(pixels) || m.Bounds() != bounds {
			t.Fatalf("got %d pixels in %v, %v; want %d in %v", m.Area(), m.Bounds(), err, len(pixels), bounds)
		}
		for _, r := range []image.Rectangle{everywhere, bounds, drawRectangle(t)} {
			if got, want := m.Window(r), paint(r, pixels); got.Rect != r || !bytes.Equal(got.Pix, want.Pix) {
				t.Fatalf("got the window %v, want %v", got, want)
			}
		}
	})
}

func TestClipKeepsThePixelsInARectangle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, pixels := drawMask(t)
		r := drawRectangle(t)
		if got, want := m.Clip(r), FromGray(paint(r, pixels), m.Height, m.Width); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestUnionAndOverlapFollowThePixels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawMask(t)
		b, inB := drawMask(t)
		want := FromGray(paint(everywhere, inA, inB), max(a.Height, b.Height), max(a.Width, b.Width))
		if Union(a, b) != want || Union(Mask{}, b, a, b) != want || Union(a) != a {
			t.Fatalf("got %v, want %v", Union(a, b), want)
		}
		if shared, either := Overlap(a, b); either != want.Area() || shared != len(inA)+len(inB)-either {
			t.Fatalf("%v and %v share %d of %d pixels", a, b, shared, either)
		}
	})
}

func TestAMaskSurvivesJSONAndPNG(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, pixels := drawMask(t)
		var read Mask
		if err := json.Unmarshal(testkit.Must(json.Marshal(m)), &read); err != nil || read != m {
			t.Fatalf("got %v, %v; want %v", read, err, m)
		}
		want := image.Image(paint(image.Rect(0, 0, m.Width, m.Height), pixels))
		if diff := cmp.Diff(want, testkit.Must(png.Decode(bytes.NewReader(testkit.Must(m.PNG()))))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestJSONForms(t *testing.T) {
	want := Mask{Height: 2, Width: 3, Counts: "123"}
	if got := string(testkit.Must(json.Marshal(want))); got != `{"size":[2,3],"counts":"123"}` {
		t.Errorf("wrote %s", got)
	}
	for text, want := range map[string]Mask{
		`{"counts": [1, 2, 3], "size": [2, 3]}`:       want,
		`{"counts": [1.0, "2", 3], "size": [2.0, 3]}`: want,
		`{"size": [0, 0], "counts": ""}`:              {},
		`null`:                                        {},
	} {
		var got Mask
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestRunsOfNoLength(t *testing.T) {
	want := testkit.Must(FromRuns([]int{1, 3, 2}, 2, 3))
	if got, err := FromRuns([]int{0, 0, 1, 2, 0, 1, 1, 0, 1, 0}, 2, 3); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if padded := (Mask{Height: 2, Width: 3, Counts: spellCounts([]int{1, 2, 0, 1, 2, 0})}); Union(padded) != want {
		t.Errorf("got %v, want %v", Union(padded), want)
	}
}

func TestASmallObjectCostsLittleOnALargeCanvas(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m := testkit.Must(FromPolygons([][]float64{{3900, 2900, 3930, 2900, 3930, 2930, 3900, 2930}}, 3000, 4000))
	turned := FromGray(m.Window(m.Bounds()), m.Height, m.Width).Upright(6)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 100_000 || turned.Bounds() != image.Rect(70, 3900, 100, 3930) {
		t.Errorf("took %d bytes, and ended at %v", used, turned.Bounds())
	}
}
