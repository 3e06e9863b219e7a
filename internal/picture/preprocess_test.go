package picture

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestPixelsMatchTransformers(t *testing.T) {
	for name, p := range map[string]interface{ Pixels(image.Image) []float32 }{
		"llava":                       testkit.Must(LoadLLaVA("testdata/llava")),
		"llava-bilinear-unnormalised": testkit.Must(LoadLLaVA("testdata/llava-bilinear-unnormalised")),
		"smolvlm":                     testkit.Must(LoadSmolVLM("testdata/smolvlm")),
		"smolvlm-unsplit":             testkit.Must(LoadSmolVLM("testdata/smolvlm-unsplit")),
		"smolvlm-unscaled":            testkit.Must(LoadSmolVLM("testdata/smolvlm-unscaled")),
		"sam":                         testkit.Must(LoadSAM("testdata/sam")),
	} {
		set := references(t, name+"/pixels.safetensors")
		for _, scene := range set.Names() {
			t.Run(name+"/"+scene, func(t *testing.T) {
				entry, _ := set.Get(scene)
				want := make([]float32, len(entry.Data)/4)
				testkit.Must(binary.Decode(entry.Data, binary.LittleEndian, want))

				got := p.Pixels(testkit.Must(Decode(fixture("scenes/" + scene))))
				if len(got) != len(want) {
					t.Fatalf("got %d values, want the shape %v", len(got), entry.Shape)
				}
				for i := range want {
					if math.Abs(float64(got[i]-want[i])) > 1e-6*max(1, math.Abs(float64(want[i]))) {
						t.Fatalf("value %d = %v, want %v", i, got[i], want[i])
					}
				}
			})
		}
	}
}

func TestLayoutsMatchTransformers(t *testing.T) {
	lines := strings.Fields(string(fixture("layouts.csv")))[1:]
	if len(lines) == 0 {
		t.Fatal("no layouts")
	}
	for _, line := range lines {
		p := Preprocessor{Split: true}
		var size, scaled image.Point
		var wantRows, wantCols int
		testkit.Must(fmt.Sscanf(line, "%d,%d,%d,%d,%d,%d,%d,%d",
			&p.LongestEdge, &p.Size, &size.X, &size.Y, &scaled.X, &scaled.Y, &wantRows, &wantCols))

		rows, cols := p.Grid(size.X, size.Y)
		if first := p.layout(size).resizes[0]; first != scaled || rows != wantRows || cols != wantCols {
			t.Errorf("%s: scaled to %v, with %d rows and %d columns", line, first, rows, cols)
		}
	}
}

func anyPreprocessor(t *rapid.T) Preprocessor {
	return Preprocessor{
		Size:        rapid.IntRange(1, 12).Draw(t, "size"),
		Split:       rapid.Bool().Draw(t, "split"),
		LongestEdge: rapid.IntRange(0, 40).Draw(t, "longest edge"),
		Pad:         rapid.Bool().Draw(t, "pad"),
		Filter:      rapid.SampledFrom([]Filter{Lanczos, Bilinear, Bicubic}).Draw(t, "filter"),
		Rescale:     1,
		Std:         [3]float64{1, 1, 1},
	}
}

func TestPixelsFillTheGrid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyPreprocessor(t)
		p.PadColor = [3]uint8{10, 20, 30}
		width, height := rapid.IntRange(1, 60).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "height")
		pixels := p.Pixels(imaging.New(width, height, color.NRGBA{10, 20, 30, 255}))

		rows, cols := p.Grid(width, height)
		if len(pixels) != (rows*cols+1)*3*p.Size*p.Size || (!p.Split && rows+cols != 0) || rows*cols == 1 {
			t.Fatalf("%d values for a grid of %d by %d", len(pixels), rows, cols)
		}
		for i, value := range pixels {
			if want := p.PadColor[i/(p.Size*p.Size)%3]; value != float32(want) {
				t.Fatalf("value %d of a plain image = %v, want %d", i, value, want)
			}
		}
	})
}

func TestPixelsOfAViewEqualThoseOfItsCopy(t *testing.T) {
	images := []*image.NRGBA{testkit.Must(Decode(fixture("scenes/wide.png"))), testkit.Must(Decode(fixture("scenes/alpha.png")))}
	rapid.Check(t, func(t *rapid.T) {
		p, img := anyPreprocessor(t), rapid.SampledFrom(images).Draw(t, "image")
		before := slices.Clone(img.Pix)
		x, y := rapid.IntRange(0, 18).Draw(t, "x"), rapid.IntRange(0, 18).Draw(t, "y")
		window := image.Rect(x, y, x+rapid.IntRange(1, 50).Draw(t, "width"), y+rapid.IntRange(1, 50).Draw(t, "height"))

		if !slices.Equal(p.Pixels(img.SubImage(window)), p.Pixels(imaging.Crop(img, window))) {
			t.Fatal("the view and its copy differ")
		}
		if !bytes.Equal(img.Pix, before) {
			t.Fatal("the image was changed")
		}
	})
}

func TestPaddingALongStripTakesLittleMemory(t *testing.T) {
	p := Preprocessor{Size: 4, Pad: true, Filter: Bicubic}
	square := p.padToSquare(imaging.New(MaxSide, 2, color.White))
	if square.Rect.Size() != image.Pt(p.Size, maxSquareSide) {
		t.Errorf("padded to %v", square.Rect)
	}
}

func TestPreprocessorSurvivesJSON(t *testing.T) {
	want := testkit.Must(LoadLLaVA("testdata/llava"))
	var got Preprocessor
	if err := json.Unmarshal(testkit.Must(json.Marshal(want)), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func BenchmarkDecodeAndPixels(b *testing.B) {
	plain := Preprocessor{Rescale: 1, Std: [3]float64{1, 1, 1}}
	llava, smolVLM := plain, plain
	llava.Size, llava.Pad, llava.Filter = 336, true, Bicubic
	smolVLM.Size, smolVLM.LongestEdge, smolVLM.Filter = 512, 2048, Lanczos
	split := smolVLM
	split.Split = true

	scene := testkit.Must(Decode(fixture("scenes/wide.png")))
	for _, size := range []image.Point{{640, 480}, {4000, 3000}} {
		var photo bytes.Buffer
		if err := jpeg.Encode(&photo, imaging.Resize(scene, size.X, size.Y, imaging.Linear), nil); err != nil {
			b.Fatal(err)
		}
		for name, p := range map[string]Preprocessor{"llava": llava, "smolvlm": smolVLM, "smolvlm-split": split} {
			b.Run(fmt.Sprintf("%dx%d/%s", size.X, size.Y, name), func(b *testing.B) {
				for b.Loop() {
					p.Pixels(testkit.Must(Decode(photo.Bytes())))
				}
			})
		}
	}
}
