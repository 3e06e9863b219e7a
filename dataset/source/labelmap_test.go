package source

import (
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// greyMap returns a label map that is three pixels wide.
func greyMap(values ...uint8) *image.Gray {
	return &image.Gray{Pix: values, Stride: 3, Rect: image.Rect(0, 0, 3, len(values)/3)}
}

// wantPixels checks an outline on a map of three by two pixels, row by row.
func wantPixels(t *testing.T, outline Outline, want ...uint8) {
	t.Helper()
	if got, err := outline.Mask(2, 3); err != nil || got != mask.FromGray(greyMap(want...), 2, 3) {
		t.Errorf("got %v, %v; want %v", got.Window(image.Rect(0, 0, 3, 2)).Pix, err, want)
	}
}

func wantExhaustive(t *testing.T, image Image, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(image.Exhaustive)); !slices.Equal(got, want) {
		t.Errorf("%s: the exhaustive classes are %q, want %q", image.Name, got, want)
	}
}

// checkAreas draws every area of real images, and returns the share of their pixels that are in none.
func checkAreas(t *testing.T, images []Image) (uncovered float64) {
	t.Helper()
	for _, image := range images {
		measured, area := image, 0
		if new(input).measure(&measured) != nil || measured.Width != image.Width || measured.Height != image.Height {
			t.Errorf("%s is not the size of its photo", image.File)
		}
		for _, instance := range image.Instances {
			drawn := testkit.Must(instance.Outline.Mask(image.Height, image.Width))
			if area += drawn.Area(); geom.Of(drawn.Bounds()) != instance.Box || !instance.Stuff {
				t.Errorf("%s: %s covers %v, and its box is %v", image.File, instance.Class, drawn.Bounds(), instance.Box)
			}
		}
		area += testkit.Must(image.Ignore.Mask(image.Height, image.Width)).Area()
		uncovered += 1 - float64(area)/float64(image.Width*image.Height)
	}
	return uncovered / float64(len(images))
}

func labelMapWith(t *testing.T, table, content string) (Spec, string) {
	root := layout{"objectInfo150.txt": table, "maps/a.png": content, "maps/a.jpg": ""}.write(t)
	return Spec{Format: "ade20k", Path: root + "/maps"}, root
}

func TestEveryFormOfLabelMap(t *testing.T) {
	grey := greyMap(1, 1, 0, 2, 3, 2)
	deep, rgb := image.NewGray16(grey.Rect), image.NewRGBA(grey.Rect)
	for i, value := range grey.Pix {
		deep.Pix[2*i+1] = value
	}
	draw.Draw(rgb, rgb.Rect, grey, image.Point{}, draw.Src)
	indexed := func(colours color.Palette) image.Image {
		return &image.Paletted{Pix: grey.Pix, Stride: 3, Rect: grey.Rect, Palette: colours}
	}
	for _, form := range []image.Image{grey, deep, rgb, indexed(palette.Plan9), indexed(palette.Plan9[:4])} {
		spec, root := labelMapWith(t, "1 sky\n2 door\n3 door, gate", asPNG(form))
		images := readSound(t, spec)
		wantListing(t, root, images, "maps/a.jpg door{0 1 3 2} sky{0 0 2 1}")
		wantPixels(t, images[0].Instances[0].Outline, 0, 0, 0, 1, 1, 1)
		wantPixels(t, images[0].Ignore, 0, 0, 1, 0, 0, 0)
	}
}

func TestALabelMapIsReadAgainWhenDrawn(t *testing.T) {
	spec, root := labelMapWith(t, "1: sky", asPNG(greyMap(1, 1, 1)))
	image := readSound(t, spec)[0]
	testkit.Check(os.WriteFile(root+"/maps/a.png", []byte(photo100x50), 0o666))
	_, err := image.Instances[0].Outline.Mask(1, 3)
	if testkit.Mentions(t, err, "a.png", "100x50, not 3x1"); image.Ignore.Exists() {
		t.Error("a map with no void has pixels to ignore")
	}
}

func TestBadLabelMaps(t *testing.T) {
	huge := []byte(photo100x50)
	binary.BigEndian.PutUint32(huge[16:], 70_000)
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	for content, want := range map[string]string{
		asPNG(greyMap(1, 9, 1)): "pixel value 9",
		asPNG(&image.NRGBA{Pix: []uint8{1, 2, 3, 255}, Stride: 4, Rect: image.Rect(0, 0, 1, 1)}): "in colour",
		photo100x50[:50]: "a.png",
		string(huge):     "too large",
	} {
		spec, _ := labelMapWith(t, "1: sky", content)
		wantOneProblem(t, spec, 0, want)
	}
}

func TestClassTables(t *testing.T) {
	for _, table := range []string{
		"\ufeffIdx\tRatio\tTrain\tVal\tName\r\n1\t0.15\t11\t2\tpool table, billiard table\r\n\r\n2 \t0.1 \t6\t1\t 3d printer \r\n",
		"Idx,Ratio,Train,Val,Stuff,Name\n1,0.15,11,2,0,pool table;billiard table\n2,0.1,6,1,1,\"3d printer\"",
		`"name";"x";"IDX"` + "\npool table;n/a;1.0\n;;\n3d printer;;2",
		"1: pool table\n2:3d printer",
	} {
		spec, _ := labelMapWith(t, table, photo100x50)
		wantExhaustive(t, readSound(t, spec)[0], "3d printer", "pool table")
	}
	for table, want := range map[string]string{"": "lists no class", "Idx,Names\n1,sky": "Idx and Name", "1: sky\ndoor": "line 2", "1: sky\n1: door": `already the number of "sky"`} {
		spec, _ := labelMapWith(t, table, photo100x50)
		wantRefusal(t, spec, "objectInfo150.txt", want)
	}
	wantRefusal(t, Spec{Format: "coco-stuff", Path: layout{"a.png": photo100x50}.write(t)}, "labels.txt", "with=")
}
