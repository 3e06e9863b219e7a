package jpegscan

import (
	"bytes"
	"image"
	"image/jpeg"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func scan(data []byte) (*image.Gray, bool) {
	if file, ok := Parse(data); ok {
		return file.Scan()
	}
	return nil, false
}

// gaps decodes a file, and returns how far each scanned mean is from that of its block's pixels.
func gaps(t rapid.TB, data []byte, means *image.Gray) (gaps []float64) {
	decoded, err := jpeg.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatalf("the scan took a file that fails with %v", err)
	}
	luma, ok := decoded.(*image.Gray)
	if !ok {
		colour := decoded.(*image.YCbCr)
		luma = &image.Gray{Pix: colour.Y, Stride: colour.YStride, Rect: colour.Rect}
	}
	if want := luma.Rect.Max.Add(image.Pt(7, 7)).Div(8); means.Rect != (image.Rectangle{Max: want}) {
		t.Fatalf("the means fill %v, want size %v", means.Rect, want)
	}
	for y := range means.Rect.Dy() {
		for x := range means.Rect.Dx() {
			sum := 0.0
			for i := range 64 { // the decoder keeps the whole of a block that overhangs the edge
				sum += float64(luma.Pix[luma.PixOffset(8*x+i%8, 8*y+i/8)])
			}
			// Far outside the range of real levels, the decoder overflows from white to black or back.
			gaps = append(gaps, math.Mod(math.Abs(sum/64-float64(means.GrayAt(x, y).Y)), 255))
		}
	}
	return gaps
}

func TestSoundFilesGiveTheirBlockMeans(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		generated, _ := generate(seed)
		img := image.NewRGBA(image.Rect(0, 0, rapid.IntRange(1, 70).Draw(t, "width"), rapid.IntRange(1, 70).Draw(t, "height")))
		for i := range img.Pix {
			img.Pix[i] = uint8(96 + i/img.Stride + i*i%41)
		}
		var encoded bytes.Buffer
		testkit.Check(jpeg.Encode(&encoded, img, &jpeg.Options{Quality: rapid.IntRange(20, 100).Draw(t, "quality")}))

		for _, data := range [][]byte{generated, encoded.Bytes(), append(generated, "a phone's trailer"...)} {
			means, ok := scan(data)
			if !ok {
				t.Fatal("declined")
			}
			if worst := slices.Max(gaps(t, data, means)); worst > 1 {
				t.Fatalf("a mean is off by %v", worst)
			}
		}
	})
}

func TestWhatIsTakenDecodes(t *testing.T) {
	taken := 0
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		sound, start := generate(seed)
		for range 40 {
			data := slices.Clone(sound)
			at := rapid.IntRange(0, len(data)-1).Draw(t, "offset")
			switch rapid.IntRange(0, 4).Draw(t, "damage") {
			case 0:
				data = data[:at]
			case 1:
				data = slices.Delete(data, at, at+1)
			case 2:
				data = slices.Insert(data, at, rapid.SampledFrom([]byte{0, 0x55, 0xff}).Draw(t, "byte"))
			case 3:
				data = append(data[:at], 0xff, 0xd9)
			default:
				data[start+at%(len(data)-start)] ^= 1 << (at % 8)
			}
			if means, ok := scan(data); ok {
				taken++
				if worst := slices.Max(gaps(t, data, means)); at >= start && worst > 1 {
					t.Fatalf("the decoder read other symbols: a mean is off by %v", worst)
				}
			}
		}
	})
	if taken < 100 {
		t.Errorf("only %d changed files were taken", taken)
	}
}

func TestChangedHeadersAreDeclinedOrDecode(t *testing.T) {
	for seed := range uint64(6) {
		sound, start := generate(seed)
		for at := range start {
			for _, change := range []byte{1, 2, 3, 4, 8, 0x10, 0x20, 0x30, 0x40, 0x80, sound[at]} {
				data := slices.Clone(sound)
				data[at] ^= change
				if means, ok := scan(data); ok {
					gaps(t, data, means)
				}
			}
		}
	}
}

func TestUnusualFilesAreDeclined(t *testing.T) {
	var file bytes.Buffer
	testkit.Check(jpeg.Encode(&file, image.NewRGBA(image.Rect(0, 0, 16, 16)), nil))
	const frame, tables = "\xff\xc0\x00\x11\x08\x00\x10\x00\x10\x03\x01\x22\x00\x02\x11\x01\x03\x11\x01", "\xff\xc4"
	for name, replacements := range map[string][]string{
		"Adobe's RGB":      {frame, "\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00" + frame},
		"named as RGB":     {"\x03\x01\x22", "\x03R\x22", "\x0c\x03\x01", "\x0c\x03R"},
		"a repeated id":    {"\x03\x11\x01", "\x02\x11\x01", "\x03\x11\x00\x3f", "\x02\x11\x00\x3f"},
		"two frames":       {frame, frame + frame},
		"a second scan":    {"\xff\xd9", "\xff\xda\x00\x08\x01\x01\x00\x00\x3f\x00\xff\xd9"},
		"bytes left over":  {"\xff\xd9", "\x00\xff\xd9"},
		"an empty code":    {tables, tables + "\x00\x13" + string(make([]byte, 17)) + tables},
		"an overfull code": {tables, tables + "\x00\x16\x00\x03" + string(make([]byte, 18)) + tables},
		"a long interval":  {tables, "\xff\xdd\x00\x05\x00\x00\x00" + tables},
		"an unknown mark":  {tables, "\xff\xf0\x00\x02" + tables},
	} {
		data := file.Bytes()
		for pair := range slices.Chunk(replacements, 2) {
			data = bytes.Replace(data, []byte(pair[0]), []byte(pair[1]), 1)
		}
		if _, ok := scan(data); ok {
			t.Errorf("%s: taken", name)
		}
	}
}

func TestPillowsFiles(t *testing.T) {
	for name, want := range map[string]bool{"restarts.jpg": true, "progressive.jpg": false, "rgb.jpg": false, "cmyk.jpg": false} {
		data := testkit.Must(os.ReadFile(filepath.Join("testdata", name)))
		if means, ok := scan(data); ok != want || ok && slices.Max(gaps(t, data, means)) > 1 {
			t.Errorf("%s: taken: %v, want %v with the decoder's means", name, ok, want)
		}
	}
}

func TestRealPhotosAreTaken(t *testing.T) {
	for _, path := range testkit.Must(filepath.Glob(testkit.RealData(t, "sources", "coco", "val2017", "*.jpg"))) {
		data := testkit.Must(os.ReadFile(path))
		means, ok := scan(data)
		if !ok {
			t.Fatalf("%s is declined", path)
		}
		// The decoder clips pixels, which moves the means of a few blocks.
		if all := slices.Sorted(slices.Values(gaps(t, data, means))); all[len(all)*9/10] > 1 {
			t.Errorf("%s: a tenth of the means are off by %v or more", path, all[len(all)*9/10])
		}
	}
}
