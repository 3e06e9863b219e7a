package picture

import (
	"fmt"
	"image"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestScaledMatchesTransformers(t *testing.T) {
	lines := strings.Fields(string(fixture("letterboxes.csv")))[1:]
	if len(lines) == 0 {
		t.Fatal("no sizes")
	}
	for _, line := range lines {
		var size, want image.Point
		testkit.Must(fmt.Sscanf(line, "%d,%d,%d,%d", &size.X, &size.Y, &want.X, &want.Y))
		if got := (Letterbox{Size: 1024}).Scaled(size); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestASliverKeepsOnePixel(t *testing.T) {
	if got := (Letterbox{Size: 1024}).Scaled(image.Pt(1, 5000)); got != image.Pt(1, 1024) {
		t.Errorf("got %v", got)
	}
}

func TestLoadSAMDefaults(t *testing.T) {
	want := Letterbox{
		Size: 1024, Filter: Bilinear, Rescale: 1.0 / 255,
		Mean: [3]float64{0.485, 0.456, 0.406}, Std: [3]float64{0.229, 0.224, 0.225},
	}
	if got, err := LoadSAM(checkpoint(t, map[string]string{flatFile: `{}`})); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLoadSAMNamesWhatItRefuses(t *testing.T) {
	for settings, want := range map[string]string{
		`{"image_processor_type": "Sam2ImageProcessor"}`: "Sam2ImageProcessor",
		`{"resample": 0}`:                              "resample = 0",
		`{"do_resize": false}`:                         "do_resize = false",
		`{"do_center_crop": true}`:                     "do_center_crop = true",
		`{"do_pad": false}`:                            "do_pad = false",
		`{"size": {"height": 1024, "width": 1024}}`:    "a longest_edge of",
		`{"size": {"longest_edge": 512}}`:              "pad_size = ",
		`{"pad_size": {"height": 1024, "width": 512}}`: "pad_size = ",
	} {
		_, err := LoadSAM(checkpoint(t, map[string]string{flatFile: settings}))
		testkit.Mentions(t, err, flatFile, want)
	}
}
