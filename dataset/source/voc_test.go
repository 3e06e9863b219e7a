package source

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func vocObject(name string, xmin, ymin, xmax, ymax any) string {
	return fmt.Sprintf("<object><name>%s</name><bndbox><xmin>%v</xmin><ymin>%v</ymin><xmax>%v</xmax><ymax>%v</ymax></bndbox></object>", name, xmin, ymin, xmax, ymax)
}

func vocFile(inside ...string) string {
	return "<annotation>" + strings.Join(inside, "\r\n") + "</annotation>"
}

func TestVOCLayouts(t *testing.T) {
	hand := strings.ReplaceAll(vocObject("hand", 3, 3, 4, 4), "object>", "part>")
	root := layout{
		"Annotations/a.xml": vocFile("<filename>a.png</filename><size><width>100.0</width><height>50</height></size>",
			strings.Replace(vocObject("person", 1, 1, 100, 50), "</object>", "<difficult>1</difficult>"+hand+"</object>", 1)),
		"Annotations/b.XML": vocFile("<filename>a.png</filename><size><width>0</width><height>0</height></size>", vocObject(" Person ", 0, " 2.5 ", 120, 9)),
		"Annotations/c.xml": vocFile("<filename>other.png</filename>", vocObject("dog", 5, 5, 5, 5)),
		"Annotations/d.xml": vocFile(), "Annotations/d.png": photo100x50, "project.xml": "<project/>",
		"JPEGImages/a.png": photo100x50, "JPEGImages/a.gif": "", "JPEGImages/b.PNG": photo100x50, "JPEGImages/other.png": photo100x50, "far/b.png": photo100x50,
		"ImageSets/Main/val.txt": "\ufeffB\r\nc\r\n", "ImageSets/Main/test.txt": "c.jpg",
	}.write(t)
	testkit.Check(os.Symlink("Annotations", root+"/link"))
	want := []string{"JPEGImages/a.png person{0 0 100 50}", "JPEGImages/b.PNG val person{0 1.5 100 9}", "JPEGImages/other.png test dog{4 4 5 5}", "Annotations/d.png"}
	for _, path := range []string{root, root + "/Annotations/"} {
		images := readSound(t, Spec{Format: "voc", Path: path})
		wantListing(t, root, images, want...)
		if diff := cmp.Diff(map[string]bool{"person": true, "dog": true}, images[3].Exhaustive); diff != "" {
			t.Error(diff)
		}
	}
	wantListing(t, root, readSound(t, Spec{Format: "voc", Path: root + "/Annotations/c.xml"}), want[2])
	wantListing(t, root, readSound(t, Spec{Format: "voc", Path: root + "/link", Images: root + "/far"})[:2], want[0], "far/b.png val person{0 1.5 100 9}")
}

func TestVOCEncodings(t *testing.T) {
	declared := func(encoding, name string) string {
		return `<?xml version="1.0" encoding="` + encoding + `"?>` + vocFile(vocObject(name, 1, 1, 2, 2))
	}
	for text, want := range map[string]string{
		declared("ISO-8859-1", "caf\xe9"):   "café",
		declared("GB2312", "\xc3\xa8"):      "猫",
		"\ufeff" + declared("utf8", "café"): "café",
		testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(declared("UTF-16", "猫"))): "猫",
	} {
		root := layout{"a.xml": text, "a.png": photo100x50}.write(t)
		wantListing(t, root, readSound(t, Spec{Format: "voc", Path: root}), "a.png "+want+"{0 0 2 2}")
	}
}

func TestBadVOCFiles(t *testing.T) {
	sound := vocObject("cat", 1, 1, 2, 2)
	for text, want := range map[string]string{
		"":                  "no <annotation>",
		"<annotations/>":    "<annotation>",
		vocFile(sound)[:40]: "unexpected EOF",
		vocFile(sound, vocObject("", 1, 1, 2, 2)):        "object 2: malformed record",
		vocFile(sound, vocObject("cat", "", 1, 2, 2)):    "object 2: bad box",
		vocFile(sound, vocObject("cat", 9, 1, 2, 2)):     "negative size",
		vocFile(sound, vocObject("cat", 200, 1, 300, 2)): "outside the 100x50 image",
		`<?xml version="1.0" encoding="x"?>` + vocFile(): `"x"`,
	} {
		root := layout{"a.xml": text, "a.png": photo100x50, "b.xml": vocFile(), "b.png": photo100x50}.write(t)
		wantOneProblem(t, Spec{Format: "voc", Path: root}, 1, "a.xml", want)
	}
	wantOneProblem(t, Spec{Format: "voc", Path: layout{"a.xml": vocFile()}.write(t)}, 0, "a.xml", string(MissingImage))
}

func TestRealVOC(t *testing.T) {
	images := readSound(t, Spec{Format: "voc", Path: testkit.RealData(t, "sources", "voc")})
	for _, image := range images {
		text, measured := string(testkit.Must(os.ReadFile(image.File))), image
		if new(input).measure(&measured) != nil || measured.Width != image.Width || len(image.Instances) != strings.Count(text, "<object>") {
			t.Errorf("%s: got %d objects and a width of %d", image.File, len(image.Instances), image.Width)
		}
	}
	// Its corners are 1, 144 and 67, 436.
	if got := images[8].Instances[2].Box; got != geom.Sized(0, 143, 67, 293) {
		t.Errorf("got %v", got)
	}
}
