package scenes

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/picture"
)

func TestObjectsAreApartAndTargetsComeInBothSizes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	tiny, large := map[*class]int{}, map[*class]int{}
	for n := range 500 {
		scale := []float64{1, 1.5, MaxScale}[n%3]
		objects, frame := compose(rng, scale).objects, geom.Sized(0, 0, width*scale, height*scale)
		for i, o := range objects {
			box := o.figure.bounds()
			if box.Intersect(frame) != box {
				t.Fatalf("a %s at %v leaves the image", o.class.name, box)
			}
			for _, other := range objects[:i] {
				if other.class == o.class || box.Gap(other.figure.bounds()) == 0 {
					t.Fatalf("a %s at %v clashes with a %s", o.class.name, box, other.class.name)
				}
			}
			if max(box.Width(), box.Height()) < 20 {
				tiny[o.class]++
			} else {
				large[o.class]++
			}
		}
	}
	for _, class := range categories {
		if isTarget := class.favourite != nil; large[class] < 80 || (tiny[class] >= 80) != isTarget {
			t.Errorf("%s is large %d times and tiny %d times", class.name, large[class], tiny[class])
		}
	}
}

func TestAreaCountsOverlapsOnce(t *testing.T) {
	f := figure{{red, rectangle(10, 10, 30, 20)}, {blue, rectangle(20, 10, 40, 20)}, {red, polygon{10, 20, 20, 20, 10, 30}}}
	if got := f.area(); math.Abs(got-350) > 0.5 {
		t.Errorf("got %v, want 350", got)
	}
}

func TestDrawIsSeededAndAnnotatesWhatItPaints(t *testing.T) {
	dir := t.TempDir()
	draw := func(seed uint64) []byte {
		if err := Draw(dir, 3, seed); err != nil {
			t.Fatal(err)
		}
		data, err := os.ReadFile(filepath.Join(dir, "images", "00003.png"))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if first := draw(1); !bytes.Equal(first, draw(1)) || bytes.Equal(first, draw(2)) {
		t.Error("the seed does not decide the scenes")
	}

	images, problems, err := source.ReadImages(t.Context(), source.Spec{Format: "coco", Path: filepath.Join(dir, "instances.json")})
	if err != nil || len(problems) > 0 || len(images) != 3 {
		t.Fatal(len(images), problems, err)
	}
	for _, image := range images {
		pixels, err := picture.Open(filepath.Join(dir, "images", image.Name))
		if err != nil {
			t.Fatal(err)
		}
		sky, grass := pixels.At(0, 0), pixels.At(0, height-1)
		for _, instance := range image.Instances {
			x, y := instance.Box.Center()
			if middle := pixels.At(int(x), int(y)); middle == sky || middle == grass {
				t.Errorf("%s: nothing is painted in the %s's box", image.Name, instance.Class)
			}
		}
	}
}
