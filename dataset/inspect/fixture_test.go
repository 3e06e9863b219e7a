package inspect

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func blankPNG(width, height int) []byte {
	var file bytes.Buffer
	testkit.Check(png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
	return file.Bytes()
}

// maskOn has the top left pixel of an image.
func maskOn(width, height int) *dataset.Mask {
	return new(testkit.Must(mask.FromRuns([]int{0, 1, width*height - 1}, height, width)))
}

// row is a sound row about an image, after some edits.
func row(id, path string, edits ...func(*dataset.Example)) dataset.Example {
	e := dataset.Example{ID: id, Images: []dataset.Image{{Path: path}}, Messages: []chat.Message{chat.Ask(1, "What is it?"), chat.Reply("A cat.")}}
	for _, edit := range edits {
		edit(&e)
	}
	return e
}

func answering(kind dataset.Kind, answer string, objects ...dataset.Object) func(*dataset.Example) {
	return func(e *dataset.Example) { e.Kind, e.Messages[1], e.Objects = kind, chat.Reply(answer), objects }
}

func closeUp(box dataset.Box, keep *dataset.Mask) func(*dataset.Example) {
	return func(e *dataset.Example) {
		e.Images = append(e.Images, e.Images[0])
		e.Messages[0].Content = slices.Insert(e.Messages[0].Content, 1, chat.Part{Type: chat.ImagePart, Object: true, Box: &box, Mask: keep})
	}
}

// saved writes rows beside a folder of images, in which a.png is 200x100.
func saved(t *testing.T, train, val []dataset.Example) *dataset.Dataset {
	t.Helper()
	images := t.TempDir()
	for name, data := range map[string][]byte{
		"a.png": blankPNG(200, 100), "copy.png": blankPNG(200, 100), "b.png": blankPNG(40, 80),
		"000000000042.jpg": blankPNG(3, 3), "COCO_val2014_000000000042.jpg": blankPNG(4, 4),
		"cut.png": blankPNG(9, 9)[:50], "wide.png": blankPNG(70_000, 1),
	} {
		testkit.Check(os.WriteFile(filepath.Join(images, name), data, 0o666))
	}
	return testkit.Must(dataset.Save(t.Context(), filepath.Join(t.TempDir(), "data"), images, train, val))
}
