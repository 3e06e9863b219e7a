package export

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

var (
	whole   = geom.Sized(0, 0, 200, 100)
	outline = chat.Mask{Height: 100, Width: 200, Counts: "0Pac0"} // every pixel
)

// photo returns an image in which a pixel's red and green are its x and y.
func photo() *image.NRGBA {
	pixels := image.NewNRGBA(image.Rect(0, 0, 200, 100))
	for i := range 200 * 100 {
		pixels.SetNRGBA(i%200, i/200, color.NRGBA{uint8(i % 200), uint8(i / 200), 0, 255})
	}
	return pixels
}

func encodedPhoto() []byte {
	var file bytes.Buffer
	testkit.Check(png.Encode(&file, photo()))
	return file.Bytes()
}

// about returns an example whose every image part shows in/a.png.
func about(messages ...chat.Message) dataset.Example {
	images := slices.Repeat([]dataset.Image{{Path: "in/a.png"}}, chat.CountImages(messages))
	return dataset.Example{ID: "a", Images: images, Messages: messages}
}

func evidence(findings ...protocol.Finding) dataset.Example {
	example := about(protocol.AskWithEvidence("Why?", whole, findings), chat.Reply("So."))
	example.Kind = dataset.Evidence
	return example
}

func save(t *testing.T, rows ...dataset.Example) (*dataset.Dataset, Options) {
	images := t.TempDir()
	testkit.Check(os.Mkdir(filepath.Join(images, "in"), 0o777))
	testkit.Check(os.WriteFile(filepath.Join(images, "in/a.png"), encodedPhoto(), 0o666))
	return testkit.Must(dataset.Save(t.Context(), t.TempDir(), images, rows, nil)), Options{Out: filepath.Join(t.TempDir(), "new", "train.json")}
}

func written(options Options) (records []map[string]any) {
	testkit.Check(jsonfile.Read(options.Out, &records))
	return records
}

func text(record map[string]any, turn int) any {
	return record["conversations"].([]any)[turn].(map[string]any)["value"]
}

func TestRoundTrip(t *testing.T) {
	rows := []dataset.Example{
		about(chat.Ask(1, "Ça \"va\"?\nOui?"), chat.Reply("<object> & co."), chat.Ask(0, "More?"), chat.Reply("No.")),
		about(chat.Ask(0, "Hello"), chat.Reply("Hi.")),
		about(chat.Ask(0, "Look."), chat.Reply("Yes?"), chat.Ask(1, "This."), chat.Reply("Oh.")),
	}
	d, options := save(t, rows...)
	summary := testkit.Must(LLaVA(t.Context(), d, options))
	if records := written(options); records[0]["image"] != "in/a.png" || len(records[1]) != 2 || len(summary.Changed) > 0 {
		t.Errorf("got %v, %+v", records, summary)
	}
	back := testkit.Must(dataset.Import(t.Context(), dataset.Options{
		Sources: []source.Spec{{Format: "llava", Path: options.Out}}, Images: summary.ImageFolder, Out: t.TempDir(),
	}))
	var got []dataset.Example
	for example, err := range back.Rows(dataset.Train) {
		got = append(got, about(testkit.Must(example, err).Messages...))
	}
	if diff := cmp.Diff(rows, got); diff != "" {
		t.Error(diff)
	}
}

func TestEvidence(t *testing.T) {
	cat := protocol.Finding{Name: "black cat", Box: new(geom.Sized(20, 10, 40, 30))}
	dimmed := protocol.Finding{Name: "dog", Box: &whole, Mask: &outline}
	absent := protocol.Finding{Name: "ball", Absent: true}
	d, options := save(t, evidence(cat, absent, dimmed), evidence(absent), about(chat.Ask(1, "Why?"), chat.Reply("So.")), evidence(cat, cat, cat, cat))
	const lead = "<image>\nAdditional visual information to focus on: "

	summary := testkit.Must(LLaVA(t.Context(), d, options))
	want := lead + "black cat at location [0.100, 0.300, 0.300, 0.450]; ball is not there; dog at location [0.000, 1.000, 0.250, 0.750].\nWhy?"
	if got := text(written(options)[0], 0); got != want || summary.Rows != 4 || !maps.Equal(summary.Changed, map[Reason]int{CloseUpsDropped: 2}) {
		t.Errorf("got %q, %+v", got, summary)
	}

	summary = testkit.Must(SEAL(t.Context(), d, options))
	if !maps.Equal(summary.Changed, map[Reason]int{CloseUpsBright: 1}) || !maps.Equal(summary.Skipped, map[Reason]int{ManyCloseUps: 1}) {
		t.Errorf("got %+v", summary)
	}
	var got [][]any
	for _, record := range written(options) {
		got = append(got, []any{len(record), text(record, 0), record["target_instances"]})
	}
	if diff := cmp.Diff([][]any{
		{5, lead + "<object>; ball is not there; <object>.\nWhy?", []any{
			map[string]any{"name": "black cat", "bbox": []any{20., 10., 40., 30.}}, map[string]any{"name": "dog", "bbox": []any{0., 0., 200., 100.}},
		}},
		{5, lead + "ball is not there.\nWhy?", []any{}},
		{3, "<image>\nWhy?", nil},
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRowsThatCannotBeHeld(t *testing.T) {
	ask, reply := chat.Ask(1, "Why?"), chat.Reply("So.")
	masked, foreign := about(ask, reply), evidence(protocol.Finding{Name: "cat", Box: &whole})
	masked.Objects = []dataset.Object{{Name: "cat", Mask: &outline}}
	foreign.Images[1].Path = "b.png"
	d, options := save(t, masked, foreign, about(chat.Ask(2, "Same?"), reply), about(chat.Message{Role: chat.System}, ask, reply),
		about(ask), about(reply, ask), about(ask, chat.Reply("An <image> tag.")), about(ask, chat.Reply("An <object> tag.")))
	summary, err := SEAL(t.Context(), d, options)
	want := map[Reason]int{Masks: 1, SeveralImages: 2, SystemTurn: 1, OddTurns: 2, MarkerInText: 2}
	if left := testkit.Must(os.ReadDir(filepath.Dir(options.Out))); !errors.Is(err, ErrNoRows) || !maps.Equal(summary.Skipped, want) || len(left) > 0 {
		t.Errorf("got %v, %+v and files %v", err, summary, left)
	}
}

// turnedJPEG returns the photo with EXIF orientation 6, which makes it 100x200.
func turnedJPEG() []byte {
	var file bytes.Buffer
	testkit.Check(jpeg.Encode(&file, photo(), nil))
	exif := "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	return slices.Insert(file.Bytes(), 2, []byte(exif)...)
}

func TestImagesThatBecomeFiles(t *testing.T) {
	region := geom.Sized(100, 20, 40, 80)
	crop := about(protocol.Search{}.AskBoxes(region), protocol.ReplyBoxes(region, geom.Sized(100, 40, 20, 20)))
	embedded, turned := about(chat.Ask(1, "Why?"), chat.Reply("So.")), about(chat.Ask(1, "Why?"), chat.Reply("So."))
	embedded.Images[0], turned.Images[0] = dataset.Image{Bytes: encodedPhoto()}, dataset.Image{Bytes: turnedJPEG()}
	slices.Reverse(turned.Messages[0].Content)
	d, options := save(t, crop, crop, embedded, turned)
	summary := testkit.Must(LLaVA(t.Context(), d, options))
	records := written(options)
	file := func(row int) []byte { return testkit.Must(os.ReadFile(records[row]["image"].(string))) }

	if files := testkit.Must(os.ReadDir(summary.NewFolder)); summary.NewImages != 3 || len(files) != 3 || summary.Changed[ImageMoved] != 1 {
		t.Errorf("got %+v and files %v", summary, files)
	}
	cut := testkit.Must(picture.Decode(file(0)))
	if corner := cut.NRGBAAt(0, 0); cut.Rect.Size() != image.Pt(40, 80) || corner.R != 100 || corner.G != 20 || text(records[0], 1) != "[0.250, 0.500, 0.250, 0.500]" {
		t.Errorf("the crop is %v from %v, with the box %v", cut.Rect, corner, text(records[0], 1))
	}
	if !bytes.Equal(file(2), encodedPhoto()) {
		t.Error("an embedded image changed")
	}
	if header := testkit.Must(picture.Measure(file(3))); header.Width != 100 || header.Orientation != 1 {
		t.Errorf("the turned image is %+v", header)
	}

	d, options = save(t, embedded)
	d.Manifest.EmbedImages = true
	summary = testkit.Must(LLaVA(t.Context(), d, options))
	if name := written(options)[0]["image"].(string); filepath.Base(name) != name || summary.ImageFolder != summary.NewFolder {
		t.Errorf("got %s in %s", name, summary.ImageFolder)
	}
}

func TestFailureWritesNoFile(t *testing.T) {
	damaged := about(protocol.Search{}.AskBoxes(geom.Sized(0, 0, 9, 9)), chat.Reply("none"))
	damaged.Images[0].Bytes = encodedPhoto()[:100]
	d, options := save(t, damaged)
	_, err := LLaVA(t.Context(), d, options)
	testkit.Mentions(t, err, "a.png", "corrupt")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := LLaVA(ctx, d, options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if left := testkit.Must(os.ReadDir(filepath.Dir(options.Out))); len(left) > 0 {
		t.Errorf("got files %v", left)
	}
}
