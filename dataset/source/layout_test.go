package source

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

// layout is the content of some files, by path.
type layout map[string]string

func (l layout) write(t *testing.T) string {
	root := t.TempDir()
	for name, content := range l {
		path := filepath.Join(root, name)
		testkit.Check(os.MkdirAll(filepath.Dir(path), 0o777))
		testkit.Check(os.WriteFile(path, []byte(content), 0o666))
	}
	return root
}

func asPNG(picture image.Image) string {
	var file bytes.Buffer
	testkit.Check(png.Encode(&file, picture))
	return file.String()
}

var photo100x50 = asPNG(image.NewGray(image.Rect(0, 0, 100, 50)))

// readSound reads a source that must have no problem.
func readSound(t *testing.T, spec Spec) []Image {
	t.Helper()
	images, problems, err := spec.ReadImages(t.Context(), nil)
	if err != nil || len(problems) > 0 || len(images) == 0 {
		t.Fatalf("got %d images, %v, %v", len(images), problems, err)
	}
	return images
}

// wantListing compares a line for each image: its photo's path under root, its mark and its boxes.
func wantListing(t *testing.T, root string, images []Image, want ...string) {
	t.Helper()
	var got []string
	for _, image := range images {
		path, _ := new(Finder).Find(image.ImageFile)
		words := []string{strings.TrimPrefix(path, root+"/") + []string{"", " val", " test"}[image.Mark]}
		for _, instance := range image.Instances {
			words = append(words, fmt.Sprintf("%s%.4g", instance.Class, instance.Box))
		}
		got = append(got, strings.Join(words, " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// wantOneProblem checks that a source gives some images, and one problem with all the phrases.
func wantOneProblem(t *testing.T, spec Spec, sound int, phrases ...string) {
	t.Helper()
	images, problems, err := spec.ReadImages(t.Context(), nil)
	if err != nil || len(images) != sound || len(problems) != 1 {
		t.Errorf("%q: got %d images, %v, %v", phrases, len(images), problems, err)
		return
	}
	testkit.Mentions(t, fmt.Errorf("%v", problems[0]), phrases...)
}

func wantRefusal(t *testing.T, spec Spec, phrases ...string) {
	t.Helper()
	_, _, err := spec.ReadImages(t.Context(), nil)
	testkit.Mentions(t, err, phrases...)
}

func TestFoldersWithNoLabelsAreRefused(t *testing.T) {
	root := layout{".hidden/a.xml": "", "._a.json": "", "._a.png": ""}.write(t)
	for _, format := range []string{"voc", "coco-stuff", "ade20k", "reasonseg"} {
		wantRefusal(t, Spec{Format: format, Path: root}, root, "there is no")
		wantRefusal(t, Spec{Format: format, Path: root + "/gone"}, "gone", "no such file")
	}
}

func TestAnOversizedLabelFileIsAProblem(t *testing.T) {
	root := layout{"a.xml": ""}.write(t)
	testkit.Check(os.Truncate(root+"/a.xml", maxLabelFileBytes+1))
	wantOneProblem(t, Spec{Format: "voc", Path: root}, 0, "a.xml", "limit of 64 MiB")
}
