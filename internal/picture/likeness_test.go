package picture

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

// collage returns rectangles in colours that a GIF can hold, on white.
func collage(seed uint64) *image.NRGBA {
	random, img := rand.New(rand.NewPCG(seed, 0)), imaging.New(403, 301, color.White)
	for range 20 {
		corner := image.Pt(random.IntN(360), random.IntN(260))
		paint(img, image.Rect(0, 0, 20+random.IntN(90), 20+random.IntN(90)).Add(corner), palette.Plan9[random.IntN(256)])
	}
	return img
}

func paint(img *image.NRGBA, area image.Rectangle, c color.Color) *image.NRGBA {
	draw.Draw(img, area, image.NewUniform(c), image.Point{}, draw.Src)
	return img
}

func asPNG(t *testing.T, img image.Image) []byte {
	return encode(t, func(w *bytes.Buffer) error { return png.Encode(w, img) })
}

func asJPEG(t *testing.T, img image.Image, quality int) []byte {
	return encode(t, func(w *bytes.Buffer) error { return jpeg.Encode(w, img, &jpeg.Options{Quality: quality}) })
}

func likenessOf(t *testing.T, data []byte) *Likeness {
	t.Helper()
	header, likeness, err := Examine(data)
	if want := testkit.Must(Measure(data)); err != nil || header != want {
		t.Fatalf("Examine = %+v, %v; want %+v", header, err, want)
	}
	return &likeness
}

func TestCopiesMatch(t *testing.T) {
	clean := collage(1)
	deep, grey, cutOut := image.NewRGBA64(clean.Rect), image.NewGray(clean.Rect), imaging.Clone(clean)
	draw.Draw(deep, clean.Rect, clean, image.Point{}, draw.Src)
	draw.Draw(grey, clean.Rect, clean, image.Point{}, draw.Src)
	for pixel := range slices.Chunk(cutOut.Pix, 4) {
		if string(pixel) == "\xff\xff\xff\xff" {
			clear(pixel)
		}
	}
	copies := map[string][]byte{
		"quality 50":  asJPEG(t, clean, 50),
		"grey":        asJPEG(t, grey, 90),
		"halved":      asJPEG(t, imaging.Resize(clean, 201, 0, imaging.Linear), 75),
		"doubled":     asJPEG(t, imaging.Resize(clean, 806, 0, imaging.Lanczos), 75),
		"GIF":         encode(t, func(w *bytes.Buffer) error { return gif.Encode(w, clean, nil) }),
		"16-bit":      asPNG(t, deep),
		"transparent": asPNG(t, cutOut),
	}
	for i, undo := range []int{2, 3, 4, 5, 8, 7, 6} {
		orientation := string(rune(i + 2))
		exif := "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" +
			orientation + "\x00\x00\x00\x00\x00\x00"
		copies["turned by "+string(rune('2'+i))] = slices.Insert(asJPEG(t, turns[undo](clean), 90), 2, []byte(exif)...)
	}
	want := likenessOf(t, asPNG(t, clean))
	for name, data := range copies {
		if !likenessOf(t, data).Matches(want) {
			t.Errorf("%s: no match", name)
		}
	}
}

func TestKindsOfJPEGMatch(t *testing.T) {
	open := func(name string) *Likeness {
		return likenessOf(t, testkit.Must(os.ReadFile(filepath.Join("jpegscan", "testdata", name))))
	}
	for _, name := range []string{"cmyk.jpg", "progressive.jpg", "rgb.jpg"} {
		if !open(name).Matches(open("restarts.jpg")) {
			t.Errorf("%s: no match", name)
		}
	}
}

func TestOtherPicturesDoNotMatch(t *testing.T) {
	clean := collage(1)
	original := likenessOf(t, asJPEG(t, clean, 90))
	for name, img := range map[string]image.Image{
		"another":         collage(2),
		"mirrored":        imaging.FlipH(clean),
		"stretched":       imaging.Resize(clean, 450, 301, imaging.Linear),
		"one more object": paint(collage(1), image.Rect(5, 5, 25, 25), color.Black),
		"faded":           imaging.AdjustContrast(clean, -15),
	} {
		if l := likenessOf(t, asJPEG(t, img, 90)); l.isZero() || l.Matches(original) {
			t.Errorf("%s: got %v", name, l)
		}
	}
}

func TestPlainPicturesMatchNothing(t *testing.T) {
	blank := func() *image.NRGBA { return imaging.New(300, 200, color.White) }
	horizon := paint(blank(), image.Rect(0, 120, 300, 200), color.Black)
	for name, img := range map[string]image.Image{
		"blank":    blank(),
		"a speck":  paint(blank(), image.Rect(50, 50, 52, 52), color.Black),
		"horizon":  horizon,
		"gradient": imaging.Blur(horizon, 40),
		"small":    imaging.Resize(collage(1), 0, 95, imaging.Linear),
	} {
		if l := likenessOf(t, asJPEG(t, img, 75)); *l != (Likeness{}) || l.Matches(l) {
			t.Errorf("%s: got %v", name, l)
		}
	}
}

func TestExamineNeedsNoRoomForPixels(t *testing.T) {
	photo := asJPEG(t, imaging.Resize(collage(1), 1600, 1200, imaging.Box), 30)
	oversized := slices.Clone(photo)
	copy(oversized[bytes.Index(photo, []byte{0xff, 0xc0})+5:], "\xf0\x00\xf0\x00")
	for want, data := range map[error][]byte{nil: photo, ErrTooLarge: oversized} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := Examine(data)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, want) || used > 1<<20 {
			t.Errorf("got %v after allocating %d bytes, want %v", err, used, want)
		}
	}
}

func TestRealPhotosFindOnlyTheirCopies(t *testing.T) {
	paths := testkit.Must(filepath.Glob(testkit.RealData(t, "sources", "coco", "val2017", "*.jpg")))
	var index LookAlikes
	for _, path := range paths {
		index.Add(*likenessOf(t, testkit.Must(os.ReadFile(path))))
	}
	for i, path := range paths {
		smaller := imaging.Fit(testkit.Must(Open(path)), 500, 500, imaging.Linear)
		if got := index.Find(*likenessOf(t, asJPEG(t, smaller, 75))); !slices.Equal(got, []int{i}) {
			t.Errorf("a copy of %s finds %v, want %d", path, got, i)
		}
	}
}
