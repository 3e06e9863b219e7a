package report

import (
	"image"
	"regexp"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// fill paints a path of horizontal and vertical lines by its winding number.
func fill(path string, bounds image.Rectangle) *image.Gray {
	canvas, pen := image.NewGray(bounds), image.Point{}
	for _, match := range regexp.MustCompile(`([Mhv])(-?\d+) ?(\d*)`).FindAllStringSubmatch(path, -1) {
		length := testkit.Must(strconv.Atoi(match[2]))
		switch match[1] {
		case "M":
			pen = image.Pt(length, testkit.Must(strconv.Atoi(match[3])))
		case "h":
			pen.X += length
		case "v":
			for y := min(pen.Y, pen.Y+length); y < max(pen.Y, pen.Y+length); y++ {
				for x := range pen.X {
					canvas.Pix[canvas.PixOffset(x, y)] -= uint8(length / max(length, -length))
				}
			}
			pen.Y += length
		}
	}
	return canvas
}

func TestAnOutlineEnclosesJustItsMask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pixels := image.NewGray(image.Rect(0, 0, 7, 6))
		pixels.Pix = rapid.SliceOfN(rapid.SampledFrom([]uint8{0, 255}), 42, 42).Draw(t, "pixels")
		path := outline(mask.FromGray(pixels, 6, 7), pixels.Rect)
		if diff := cmp.Diff(pixels.Pix, fill(path, pixels.Rect).Pix); diff != "" {
			t.Fatalf("%s (-want +got):\n%s", path, diff)
		}
	})
}

func TestACoarseOutlineKeepsOnePixel(t *testing.T) {
	speck := mask.FromGray(white(image.Rect(1001, 2002, 1002, 2003)), 3000, 4000)
	if got, want := outline(speck, image.Rect(0, 0, 4000, 3000)), "M1001 2002h5v5h-5v-5z"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTinyBoxesAreRingedAndLabelsStayInside(t *testing.T) {
	f := figure{View: geom.Sized(0, 0, 1000, 500)}
	f.pointOut(geom.Sized(495, 267, 10, 10), "tiny")
	f.pointOut(geom.Sized(0, 0, 100, 125), "top left")
	f.pointOut(geom.Sized(900, 375, 100, 125), "bottom right")
	if want := []ring{{500, 272, 22}}; !cmp.Equal(f.Rings, want) {
		t.Errorf("got the rings %v, want %v", f.Rings, want)
	}
	want := []label{{"tiny", 50, 50, "middle", false}, {"top left", 0, 25, "start", true}, {"bottom right", 100, 75, "end", false}}
	if diff := cmp.Diff(want, f.Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
}
