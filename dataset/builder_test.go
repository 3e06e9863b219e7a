package dataset

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func splitImages(t *testing.T, count int) Options {
	t.Helper()
	options := annotate(t, randomImages(count)...).Options
	options.ValShare = 0.2
	return options
}

func TestBuildersGiveExactRowCounts(t *testing.T) {
	options := splitImages(t, 40)
	for _, name := range []string{"switch", "proposal", "seg"} {
		for _, rows := range []int{1, 2, 3, 7, 33, 160, 401} {
			if got := testkit.Must(buildNamed(t, name, options, rows)).Manifest; got.Rows() != rows {
				t.Errorf("%s: asked for %d rows, got %+v", name, rows, got.Counts)
			}
		}
	}
}

func TestBuildersSayWhenTheyFallShort(t *testing.T) {
	options := splitImages(t, 10)
	for _, name := range builderNames {
		var log strings.Builder
		options.Log = &log
		if d := testkit.Must(buildNamed(t, name, options, 1_000_000)); d.Manifest.Rows() < 100 || !strings.Contains(log.String(), "of the 1000000 rows") {
			t.Errorf("%s: got %d rows and the log %q", name, d.Manifest.Rows(), log.String())
		}
	}
}

func TestBuildersAreSeeded(t *testing.T) {
	options := splitImages(t, 30)
	for _, name := range builderNames {
		contents := func(seed uint64) (all []byte) {
			options.Seed = seed
			d := testkit.Must(buildNamed(t, name, options, 0))
			for _, file := range []string{"train/part-00000.parquet", "val/part-00000.parquet"} {
				all = append(all, testkit.Must(os.ReadFile(filepath.Join(d.Dir, file)))...)
			}
			return all
		}
		if first := contents(1); !bytes.Equal(first, contents(1)) || bytes.Equal(first, contents(2)) {
			t.Errorf("%s: the seed does not decide the bytes", name)
		}
	}
}

func TestBuildersAgreeOnSplits(t *testing.T) {
	options := splitImages(t, 60)
	splitOf := map[string]Split{}
	for _, name := range builderNames {
		for _, rows := range []int{20, 50, 120, 0} {
			d := testkit.Must(buildNamed(t, name, options, rows))
			for _, split := range splits {
				examples := readAll(t, d, split)
				if len(examples) == 0 {
					t.Errorf("%s with %d rows: %s is empty", name, rows, split)
				}
				for _, example := range examples {
					if earlier, seen := splitOf[fileOf(example)]; seen && earlier != split {
						t.Fatalf("%s with %d rows: %s was in %s before", name, rows, example.ID, earlier)
					}
					splitOf[fileOf(example)] = split
				}
			}
		}
	}
}

// turnedPhoto returns a JPEG file with an EXIF orientation, whose stored pixels are black but for a white rectangle.
func turnedPhoto(size, white image.Rectangle, orientation int) []byte {
	pixels := image.NewGray(size)
	draw.Draw(pixels, white, image.NewUniform(color.White), image.Point{}, draw.Src)
	var encoded bytes.Buffer
	testkit.Check(jpeg.Encode(&encoded, pixels, &jpeg.Options{Quality: 100}))
	exif := fmt.Sprintf("Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00", orientation)
	return append(append([]byte{0xff, 0xd8, 0xff, 0xe1, 0, byte(len(exif) + 2)}, exif...), encoded.Bytes()[2:]...)
}

func whiteIn(pixels *image.NRGBA) (white image.Rectangle) {
	for y := range pixels.Rect.Dy() {
		for x := range pixels.Rect.Dx() {
			if pixels.NRGBAAt(x, y).R > 127 {
				white = white.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return white
}

func TestRowsFollowEXIF(t *testing.T) {
	stored, storedWhite := image.Rect(0, 0, 400, 240), image.Rect(40, 24, 56, 32)
	for orientation := 1; orientation <= 8; orientation++ {
		data := turnedPhoto(stored, storedWhite, orientation)
		upright := testkit.Must(picture.Decode(data))
		white := whiteIn(upright)
		annotations := map[image.Rectangle]image.Rectangle{stored: storedWhite}
		annotations[upright.Rect] = white // the only reading when the turn keeps the size
		for size, drawn := range annotations {
			dir := t.TempDir()
			writeFile(t, filepath.Join(dir, "a.jpg"), data)
			writeFile(t, filepath.Join(dir, "a.json"), fmt.Appendf(nil,
				`{"images": [{"id": 1, "file_name": "a.jpg", "width": %d, "height": %d}], "categories": [{"id": 1, "name": "cup"}], "annotations": [%s]}`,
				size.Dx(), size.Dy(), annotationOf(1, 1, source.Instance{Box: geom.Of(drawn)})))
			options := Options{Sources: []source.Spec{{Format: "coco", Path: filepath.Join(dir, "a.json")}}, Images: dir}
			for _, name := range []string{"proposal", "seg"} {
				for _, example := range readAll(t, testkit.Must(buildNamed(t, name, options, 0)), Train) {
					object, window := example.Objects[0], example.Messages[0].Content[0].Box
					if example.Kind == Region {
						window = example.Messages[1].Content[0].Box
					}
					if *object.Box != geom.Of(white) || !window.Contains(*object.Box) || !geom.Of(upright.Rect).Contains(*window) {
						t.Errorf("orientation %d, annotated at %v: the box is %v in %v, want %v", orientation, size, object.Box, window, white)
					}
					if m := object.Mask; name == "seg" && (m.Bounds() != white || m.Width != upright.Rect.Dx() || m.Height != upright.Rect.Dy()) {
						t.Errorf("orientation %d, annotated at %v: the mask covers %v, want %v", orientation, size, m.Bounds(), white)
					}
				}
			}
		}
	}
}

func TestCrowdsJoinSegmentsAndLeaveTheLoss(t *testing.T) {
	options := annotate(t, []source.Instance{crowd(instance("cat", 100, 0, 50, 50)), instance("cat", 10, 10, 40, 40)})
	examples := readAll(t, testkit.Must(buildNamed(t, "seg", options.Options, 0)), Train)
	segment, outlined := only(examples, ofKind(Segment))[0].Objects[0], only(examples, ofKind(Outlined))[0].Objects[0]
	if segment.Mask.Area() != 4100 || segment.Ignore != nil || outlined.Mask.Area() != 1600 || outlined.Ignore.Area() != 2500 {
		t.Errorf("got %+v and %+v", segment, outlined)
	}
}
