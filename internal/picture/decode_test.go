package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func fixture(name string) []byte {
	return testkit.Must(os.ReadFile(filepath.Join("testdata", name)))
}

// references opens a file of arrays that scripts/fixtures/picture.py wrote.
func references(t *testing.T, name string) *safetensors.Set {
	t.Helper()
	set := testkit.Must(safetensors.Open(filepath.Join("testdata", name)))
	t.Cleanup(func() { set.Close() })
	if len(set.Names()) == 0 {
		t.Fatalf("%s is empty", name)
	}
	return set
}

func encode(t *testing.T, write func(*bytes.Buffer) error) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := write(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestDecodeMatchesPillow(t *testing.T) {
	set := references(t, "formats.safetensors")
	for _, name := range set.Names() {
		t.Run(name, func(t *testing.T) {
			want, _ := set.Get(name)
			size := image.Pt(want.Shape[1], want.Shape[0])
			data := fixture("formats/" + name)

			header := testkit.Must(Measure(data))
			if header.Width != size.X || header.Height != size.Y || header != testkit.Must(Check(data)) {
				t.Errorf("Measure = %+v, Check = %+v, want size %v", header, testkit.Must(Check(data)), size)
			}
			img := testkit.Must(Decode(data))
			if img.Rect != (image.Rectangle{Max: size}) {
				t.Fatalf("bounds = %v, want size %v", img.Rect, size)
			}
			// Lossy formats leave a decoder some freedom in its rounding.
			tolerance := 0
			if strings.HasSuffix(name, ".jpg") || strings.HasPrefix(name, "lossy") {
				tolerance = 3
			}
			for i, sample := range want.Data {
				if diff := int(img.Pix[i]) - int(sample); max(diff, -diff) > tolerance {
					t.Fatalf("channel %d of pixel %d = %d, want %d", i%4, i/4, img.Pix[i], sample)
				}
			}
		})
	}
}

// withSegments returns a 40x20 JPEG that starts with the given APP1 segments.
func withSegments(t *testing.T, segments ...string) []byte {
	plain := encode(t, func(w *bytes.Buffer) error { return jpeg.Encode(w, image.NewGray(image.Rect(0, 0, 40, 20)), nil) })
	data := slices.Clone(plain[:2])
	for _, segment := range segments {
		data = binary.BigEndian.AppendUint16(append(data, 0xff, 0xe1), uint16(len(segment)+2))
		data = append(data, segment...)
	}
	return append(data, plain[2:]...)
}

func TestOrientationOfAwkwardEXIF(t *testing.T) {
	const (
		start = "Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08"
		end   = "\x00\x00\x00\x00"
		xmp   = "http://ns.adobe.com/xap/1.0/\x00<x:xmpmeta/>"
	)
	directory := func(orientation string) string {
		return "\x00\x01" + "\x01\x12\x00\x03\x00\x00\x00\x01\x00" + orientation + "\x00\x00"
	}
	upright, turned := Header{40, 20, 1}, Header{20, 40, 6}
	for name, test := range map[string]struct {
		segments []string
		want     Header
	}{
		"none":                  {nil, upright},
		"plain":                 {[]string{start + directory("\x06") + end}, turned},
		"half a turn":           {[]string{start + directory("\x03") + end}, Header{40, 20, 3}},
		"after XMP":             {[]string{xmp, start + directory("\x06") + end}, turned},
		"out of range":          {[]string{start + directory("\x09") + end}, upright},
		"cut short":             {[]string{start + directory("\x06")[:6]}, upright},
		"not EXIF at all":       {[]string{"Exif\x00\x00nonsense, and more of it"}, upright},
		"only on the thumbnail": {[]string{start + "\x00\x00" + "\x00\x00\x00\x0e" + directory("\x06") + end}, upright},
	} {
		if got, err := Check(withSegments(t, test.segments...)); err != nil || got != test.want {
			t.Errorf("%s: Check = %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	photo := withSegments(t)
	frame := bytes.Index(photo, []byte{0xff, 0xc0}) // marker, length, precision, height, width
	patched := func(offset int, patch ...byte) []byte {
		data := slices.Clone(photo)
		copy(data[frame+offset:], patch)
		return data
	}
	long := encode(t, func(w *bytes.Buffer) error { return png.Encode(w, image.NewGray(image.Rect(0, 0, MaxSide+1, 1))) })
	for name, test := range map[string]struct {
		data []byte
		want error
	}{
		"empty":            {nil, ErrCorrupt},
		"half a JPEG":      {photo[:len(photo)-10], ErrCorrupt},
		"half a PNG":       {fixture("scenes/wide.png")[:500], ErrCorrupt},
		"no rows":          {patched(5, 0, 0), ErrCorrupt},
		"text":             {[]byte("<html>Not found</html>"), ErrUnsupported},
		"12-bit JPEG":      {patched(4, 12), ErrUnsupported},
		"lossless JPEG":    {patched(1, 0xc3), ErrUnsupported},
		"animated WebP":    {fixture("animated.webp"), ErrUnsupported},
		"too many pixels":  {patched(5, 0xf0, 0, 0xf0, 0), ErrTooLarge},
		"a side too large": {long, ErrTooLarge},
	} {
		if _, err := Check(test.data); !errors.Is(err, test.want) {
			t.Errorf("%s: Check fails with %v, want %v", name, err, test.want)
		}
		if _, err := Decode(test.data); !errors.Is(err, test.want) {
			t.Errorf("%s: Decode fails with %v, want %v", name, err, test.want)
		}
	}
}

func TestOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "photo.jpg")
	if _, err := Open(path); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("a missing file gives %v", err)
	}
	write := func(data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(nil)
	if _, err := Open(path); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), path) {
		t.Errorf("an empty file gives %v", err)
	}
	write(fixture("formats/palette.gif"))
	if img, err := Open(path); err != nil || img.Rect.Dx() != 12 {
		t.Errorf("a GIF named .jpg gives the error %v", err)
	}
}

func TestUnusualPixels(t *testing.T) {
	red := color.NRGBA{R: 255, A: 255}
	deep := image.NewGray16(image.Rect(0, 0, 1, 1))
	deep.SetGray16(0, 0, color.Gray16{Y: 1000})
	inset := &gif.GIF{
		Image:  []*image.Paletted{image.NewPaletted(image.Rect(2, 1, 3, 2), color.Palette{red})},
		Delay:  []int{0},
		Config: image.Config{Width: 3, Height: 2},
	}
	pastPalette := image.NewPaletted(image.Rect(0, 0, 2, 1), color.Palette{red})
	pastPalette.Pix[1] = 200

	for name, test := range map[string]struct {
		img  image.Image
		want []color.NRGBA
	}{
		"16-bit grey is scaled": {
			testkit.Must(Decode(encode(t, func(w *bytes.Buffer) error { return png.Encode(w, deep) }))),
			[]color.NRGBA{{3, 3, 3, 255}},
		},
		"a GIF's frame keeps its place": {
			testkit.Must(Decode(encode(t, func(w *bytes.Buffer) error { return gif.EncodeAll(w, inset) }))),
			[]color.NRGBA{5: red},
		},
		"an index past the palette is black": {toNRGBA(pastPalette), []color.NRGBA{red, {A: 255}}},
	} {
		var got []color.NRGBA
		for pixel := range slices.Chunk(test.img.(*image.NRGBA).Pix, 4) {
			got = append(got, color.NRGBA{pixel[0], pixel[1], pixel[2], pixel[3]})
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestDamagedFilesAreDecodedOrClassified(t *testing.T) {
	names := references(t, "formats.safetensors").Names()
	rapid.Check(t, func(t *rapid.T) {
		data := fixture("formats/" + rapid.SampledFrom(names).Draw(t, "file"))
		for range rapid.IntRange(0, 3).Draw(t, "changes") {
			data[rapid.IntRange(0, len(data)-1).Draw(t, "offset")] = rapid.Byte().Draw(t, "byte")
		}
		data = data[:len(data)-rapid.IntRange(0, len(data)).Draw(t, "cut")]
		if header, err := Measure(data); err == nil && header.Width*header.Height > 1<<20 {
			t.Skip("too slow to decode")
		}

		header, checkErr := Check(data)
		img, err := Decode(data)
		switch {
		case (err == nil) != (checkErr == nil):
			t.Fatalf("Check fails with %v, but Decode with %v", checkErr, err)
		case err == nil && img.Rect != image.Rect(0, 0, header.Width, header.Height):
			t.Fatalf("decoded %v under the header %+v", img.Rect, header)
		case err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrUnsupported) && !errors.Is(err, ErrTooLarge):
			t.Fatalf("unclassified error: %v", err)
		}
	})
}
