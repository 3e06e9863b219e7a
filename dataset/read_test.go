package dataset

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// storedRows are the rows of scripts/fixtures/parquet.py.
var storedRows = []Example{
	{
		ID: "by-path", Images: []Image{{Path: "/photos/a.png"}}, Kind: Positive,
		Messages: []chat.Message{chat.Ask(1, "Where?"), chat.Reply("Left.")},
		Objects:  []Object{{Name: "cat", Box: &Box{X0: 0, Y0: 2, X1: 3.5, Y1: 4}}, {Name: "dog"}},
	},
	{ID: "text-only", Messages: []chat.Message{chat.Ask(0, "Ça va?"), chat.Reply("Oui.")}},
	{
		ID: "embedded", Images: []Image{{Bytes: []byte{0, 1}}}, Kind: Tiny,
		Messages: []chat.Message{chat.Ask(1, "What?"), chat.Reply("A ball.")},
		Objects:  []Object{{Name: "ball", Box: &Box{X0: 1, Y0: 1, X1: 2, Y1: 2}, Mask: &Mask{Height: 2, Width: 3, Counts: "15"}}},
	},
	{
		ID: "cropped", Images: []Image{{Path: "/photos/a.png"}}, Kind: Outlined,
		Messages: []chat.Message{
			{Role: chat.User, Content: []chat.Part{
				{Type: chat.ImagePart, Box: &Box{X1: 3, Y1: 2}, Object: true, Mask: &Mask{Height: 2, Width: 3, Counts: "24"}},
				{Type: chat.TextPart, Text: "Here?", Box: &Box{X0: 1, X1: 2.5, Y1: 1}},
			}},
			chat.Reply("Yes."),
		},
		Objects: []Object{{Name: "ball", Mask: &Mask{Height: 2, Width: 3, Counts: "24"}, Ignore: &Mask{Height: 2, Width: 3, Counts: "015"}}},
	},
}

func written(t *testing.T, examples []Example, embed bool) *Dataset {
	t.Helper()
	d := &Dataset{Dir: t.TempDir(), Manifest: Manifest{FormatVersion: FormatVersion, ImageRoot: "/photos"}}
	written := Manifest{EmbedImages: embed, Counts: map[Split]Counts{}}
	testkit.Check(written.writeRows(t.Context(), d.Dir, func(emit func(Split, Example) error) error {
		for _, example := range examples {
			testkit.Check(emit(Train, example))
		}
		return nil
	}))
	return d
}

func fromPyarrow(t *testing.T, name string) *Dataset {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "pyarrow", name+".parquet"))
	testkit.Check(err)
	d := &Dataset{Dir: t.TempDir(), Manifest: Manifest{FormatVersion: 2}}
	writeFile(t, filepath.Join(d.Dir, "train", "rows.parquet"), data)
	return d
}

func firstError(d *Dataset) string {
	for _, err := range d.Rows(Train) {
		if err != nil {
			return err.Error()
		}
	}
	return "no error"
}

func TestRowsRoundTrip(t *testing.T) {
	want := slices.Repeat(storedRows, 100) // several batches
	d := written(t, want, false)
	if diff := cmp.Diff(want, readAll(t, d, Train)); diff != "" {
		t.Error(diff)
	}
	if rows := readAll(t, d, Val); len(rows) > 0 {
		t.Errorf("the empty split has %d rows", len(rows))
	}
}

func TestLargeEmbeddedImagesAreStoredOncePerRowGroup(t *testing.T) {
	var examples []Example
	for range 2 {
		example := storedRows[2]
		example.Images = []Image{{Bytes: make([]byte, 9<<20)}}
		rand.Read(example.Images[0].Bytes)
		examples = append(examples, example, example, example, example)
	}
	d := written(t, examples, true)
	if !slices.EqualFunc(examples, readAll(t, d, Train), func(a, b Example) bool { return bytes.Equal(a.Images[0].Bytes, b.Images[0].Bytes) }) {
		t.Error("the images changed")
	}
	info, err := os.Stat(filepath.Join(d.Dir, "train", "part-00000.parquet"))
	testkit.Check(err)
	if info.Size() > 19<<20 {
		t.Errorf("two 9 MiB images take %d MiB", info.Size()>>20)
	}
}

func TestRowsFromPyarrow(t *testing.T) {
	for name, count := range map[string]int{"default": 4, "item-lists": 4, "required": 4, "reordered": 4, "null-types": 2} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(storedRows[:count], readAll(t, fromPyarrow(t, name), Train)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestVersion1OpensUnchanged(t *testing.T) {
	var want []Example
	for line := range bytes.Lines(testkit.Must(os.ReadFile(filepath.Join("testdata", "pyarrow", "version1.jsonl")))) {
		var example Example
		testkit.Check(json.Unmarshal(line, &example))
		want = append(want, example)
	}
	d := testkit.Must(Open(filepath.Join("testdata", "version1")))
	if diff := cmp.Diff(want, readBoth(t, d)); diff != "" || len(want) != d.Manifest.Rows() {
		t.Errorf("%d of %d rows: %s", len(want), d.Manifest.Rows(), diff)
	}

	rewritten := fromPyarrow(t, "version-1")
	rewritten.Manifest.FormatVersion = 1
	if diff := cmp.Diff(storedRows[:3], readAll(t, rewritten, Train)); diff != "" {
		t.Error(diff)
	}
}

func TestRowsRefuseWhatTheyWouldMisread(t *testing.T) {
	unmarked := storedRows[1]
	unmarked.Images = storedRows[0].Images
	withObject := func(object Object) *Dataset {
		return written(t, []Example{{Messages: storedRows[1].Messages, Objects: []Object{object}}}, false)
	}
	withPart := func(part chat.Part) *Dataset {
		return written(t, []Example{{Messages: []chat.Message{{Role: chat.User, Content: []chat.Part{part}}}}}, false)
	}
	sound, short := &Mask{Height: 2, Width: 3, Counts: "15"}, &Mask{Height: 2, Width: 3, Counts: "14"}
	for want, d := range map[string]*Dataset{
		"column messages[].content[].box is missing":     fromPyarrow(t, "version-1"),
		"its box {2 0 1 1} is not":                       withObject(Object{Box: &Box{X0: 2, X1: 1, Y1: 1}}),
		"its box {0 0 +Inf 1} is not":                    withObject(Object{Box: &Box{X1: math.Inf(1), Y1: 1}}),
		"content[0]: its box {0 NaN 1 1} is not":         withPart(chat.Part{Type: chat.TextPart, Box: &Box{Y0: math.NaN(), X1: 1, Y1: 1}}),
		"objects[0]: its mask:":                          withObject(Object{Mask: short}),
		"objects[0]: its ignore mask:":                   withObject(Object{Mask: sound, Ignore: short}),
		"differ in size":                                 withObject(Object{Mask: sound, Ignore: &Mask{Height: 3, Width: 2, Counts: "15"}}),
		"content[0]: its mask:":                          withPart(chat.Part{Type: chat.ImagePart, Mask: short}),
		"only an image part":                             withPart(chat.Part{Type: chat.TextPart, Object: true}),
		"column messages is missing":                     fromPyarrow(t, "renamed"),
		"column objects[].box[] has the wrong type":      fromPyarrow(t, "text-box"),
		"row 1: objects[0]: its box is not four numbers": fromPyarrow(t, "null-in-box"),
		"1 image(s) but 0 image part(s)":                 written(t, []Example{unmarked}, false),
		"has no Parquet files":                           {Dir: t.TempDir(), Manifest: Manifest{Counts: map[Split]Counts{Train: {Rows: 2}}}},
	} {
		if got := firstError(d); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMoveImages(t *testing.T) {
	d := written(t, storedRows, false)
	d.MoveImages("/moved")
	if got := readAll(t, d, Train)[0].Images[0].Path; got != "/moved/a.png" {
		t.Errorf("got %s", got)
	}
}

func TestOpenRefusesOtherFormats(t *testing.T) {
	for manifest, want := range map[string]string{
		`{"format": "fovea-dataset", "format_version": 4, "counts": []}`: "format version 4",
		`{"name": "a web app"}`: "not a Fovea dataset",
	} {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, manifestName), []byte(manifest))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestVersion2OpensUnchanged(t *testing.T) {
	d := testkit.Must(Open(filepath.Join("..", "testdata", "released", "v2", "data")))
	for split, want := range d.Manifest.Counts {
		kinds := map[Kind]int{}
		for _, e := range readAll(t, d, split) {
			if kinds[e.Kind]++; e.Source != "" || e.GeneratedBy != "" || len(e.Objects) == 0 {
				t.Errorf("got the row %+v", e)
			}
		}
		if diff := cmp.Diff(want.Kinds, kinds); diff != "" || len(kinds) == 0 {
			t.Errorf("%s: %s", split, diff)
		}
	}
}
