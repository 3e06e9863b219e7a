package lama

import (
	"image"
	"image/draw"
	"path/filepath"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func holeIn(img *image.NRGBA, at image.Rectangle) *image.Gray {
	hole := image.NewGray(img.Rect)
	draw.Draw(hole, at, image.White, image.Point{}, draw.Src)
	return hole
}

func TestEraseMatchesPyTorch(t *testing.T) {
	m := testkit.Must(Open(filepath.Join("testdata", "tiny.pt"), "auto"))
	defer m.Close()
	img, want := testkit.Must(picture.Open(filepath.Join("testdata", "before.png"))), testkit.Must(picture.Open(filepath.Join("testdata", "after.png")))
	got := testkit.Must(m.Erase(t.Context(), img, holeIn(img, image.Rect(9, 5, 27, 19))))
	levels := func(img *image.NRGBA) (all []float32) {
		for _, level := range img.Pix {
			all = append(all, float32(level))
		}
		return all
	}
	testkit.Near(t, "pixels", levels(got), levels(want), 1)

	large := imaging.Resize(img, 1500, 300, imaging.Linear)
	got = testkit.Must(m.Erase(t.Context(), large, holeIn(large, image.Rect(700, 100, 900, 200))))
	if got.Rect != large.Rect || got.At(699, 150) != large.At(699, 150) || got.At(800, 150) == large.At(800, 150) {
		t.Error("a large image must change in its hole, and only there")
	}
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	_, err := Open(fixture.Parity("wide.png"), "cpu")
	testkit.Mentions(t, err, "wide.png is not a TorchScript file")
}
