package dataset

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/scenes"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	testkit.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	testkit.Check(os.WriteFile(path, data, 0o666))
}

// blankPNG returns a 200x100 image whose bytes depend on the shade.
func blankPNG(t *testing.T, shade int) []byte {
	t.Helper()
	pixels := image.NewGray(image.Rect(0, 0, 200, 100))
	pixels.Pix[0] = uint8(shade)
	var encoded bytes.Buffer
	testkit.Check(png.Encode(&encoded, pixels))
	return encoded.Bytes()
}

// annotate writes a COCO file and its 200x100 images, named 0.png, 1.png and so on, and returns
// options that build from them in source pixels.
func annotate(t *testing.T, images ...[]source.Instance) SwitchOptions {
	t.Helper()
	dir := t.TempDir()
	var records, annotations, categories []string
	for i, instances := range images {
		writeFile(t, filepath.Join(dir, fmt.Sprintf("%d.png", i)), blankPNG(t, i))
		records = append(records, fmt.Sprintf(`{"id": %d, "file_name": "%[1]d.png", "width": 200, "height": 100}`, i))
		for _, o := range instances {
			categories = append(categories, fmt.Sprintf(`{"id": %q, "name": %[1]q}`, o.Class))
			annotations = append(annotations, annotationOf(i, o.Class, o))
		}
	}
	path := filepath.Join(dir, "instances.json")
	writeFile(t, path, fmt.Appendf(nil, `{"images": [%s], "annotations": [%s], "categories": [%s]}`,
		strings.Join(records, ","), strings.Join(annotations, ","), strings.Join(categories, ",")))
	return SwitchOptions{Options: Options{
		Sources: []source.Spec{{Format: "coco", Path: path}}, Images: dir, Out: filepath.Join(t.TempDir(), "out"),
	}}
}

// annotationOf returns an instance as a COCO annotation, whose outline is its box.
func annotationOf(imageID, categoryID any, o source.Instance) string {
	b := o.Box
	return fmt.Sprintf(`{"image_id": %#v, "category_id": %#v, "bbox": [%v, %v, %v, %v], "iscrowd": %v, "segmentation": [[%[3]v, %[4]v, %[8]v, %[4]v, %[8]v, %[9]v, %[3]v, %[9]v]]}`,
		imageID, categoryID, b.X0, b.Y0, b.Width(), b.Height(), o.Crowd, b.X1, b.Y1)
}

func instance(class string, x, y, width, height float64) source.Instance {
	return source.Instance{Class: class, Box: Box{X0: x, Y0: y, X1: x + width, Y1: y + height}}
}

func readAll(t *testing.T, d *Dataset, split Split) []Example {
	t.Helper()
	var examples []Example
	for example, err := range d.Rows(split) {
		testkit.Check(err)
		examples = append(examples, example)
	}
	return examples
}

func readBoth(t *testing.T, d *Dataset) []Example {
	t.Helper()
	return append(readAll(t, d, Train), readAll(t, d, Val)...)
}

// drawScenes returns options that build from cartoon scenes.
func drawScenes(t *testing.T, count int) Options {
	t.Helper()
	dir := t.TempDir()
	testkit.Check(scenes.Draw(dir, count, 1))
	return Options{Sources: []source.Spec{{Format: "coco", Path: filepath.Join(dir, "instances.json")}}, Images: filepath.Join(dir, "images")}
}

var builderNames = []string{"switch", "direct", "proposal", "seg"}

// buildNamed runs a builder with the command line's defaults.
func buildNamed(t *testing.T, name string, options Options, rows int) (*Dataset, error) {
	t.Helper()
	options.Out = t.TempDir()
	questions := SwitchOptions{Options: options, Rows: rows, EncoderSize: 336, EvidenceShare: 0.3, IndirectShare: 0.05}
	switch name {
	case "switch":
		return BuildSwitch(t.Context(), questions)
	case "direct":
		return BuildDirect(t.Context(), questions)
	case "proposal":
		return BuildProposal(t.Context(), ProposalOptions{Options: options, Rows: rows, EncoderSize: 336})
	}
	return BuildSeg(t.Context(), SegOptions{Options: options, Rows: rows, EncoderSize: 336})
}

func build(t *testing.T, options SwitchOptions) *Dataset {
	t.Helper()
	_, err := BuildSwitch(t.Context(), options)
	testkit.Check(err)
	d, err := Open(options.Out)
	testkit.Check(err)
	return d
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestMain(m *testing.M) {
	cache := testkit.Must(os.MkdirTemp("", "cache"))
	defer os.RemoveAll(cache)
	testkit.Check(os.Setenv("XDG_CACHE_HOME", cache))
	m.Run()
}

// addSource writes a file beside the options' images, and adds it to their sources.
func addSource(t *testing.T, options *Options, format, text string) *source.Spec {
	t.Helper()
	path := filepath.Join(options.Images, fmt.Sprintf("source-%d.json", len(options.Sources)))
	writeFile(t, path, []byte(text))
	options.Sources = append(options.Sources, source.Spec{Format: format, Path: path})
	return &options.Sources[len(options.Sources)-1]
}

// talk returns a LLaVA record.
func talk(image, question, answer string) string {
	return fmt.Sprintf(`{"image": %q, "conversations": [{"from": "human", "value": %q}, {"from": "gpt", "value": %q}]}`+"\n", image, "<image>\n"+question, answer)
}
