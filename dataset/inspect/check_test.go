package inspect

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// wantFindings compares each finding's file, row, id and reason.
func wantFindings(t *testing.T, d *dataset.Dataset, want ...string) Report {
	t.Helper()
	report := testkit.Must(Check(t.Context(), d, nil))
	var got []string
	for _, f := range report.Findings {
		file := strings.TrimSuffix(testkit.Must(filepath.Rel(d.Dir, f.File)), "/part-00000.parquet")
		got = append(got, fmt.Sprintf("%s %d %s: %s", file, f.Row, f.ID, f.Reason))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("findings (-want +got):\n%s\n%v", diff, report.Findings)
	}
	return report
}

func TestCheckFindsEachFaultOfARow(t *testing.T) {
	type edit = func(*dataset.Example)
	inside, outside := dataset.Box{X1: 200.001, Y1: 100}, dataset.Box{X1: 100, Y1: 101}
	masked, refusal := dataset.Object{Mask: maskOn(200, 100)}, protocol.Refusal{Missing: []string{"cat"}}.String()
	turns := func(more ...chat.Message) edit {
		return func(e *dataset.Example) { e.Messages = append(e.Messages, more...) }
	}
	showing := func(image dataset.Image) edit {
		return func(e *dataset.Example) { e.Images[0] = image; closeUp(outside, nil)(e) }
	}
	for name, test := range map[string]struct {
		edit   edit
		reason source.Reason
	}{
		"sound":         {closeUp(inside, masked.Mask), ""},
		"only an image": {func(e *dataset.Example) { e.Messages[0] = chat.Ask(1, "") }, ""},
		"two masks":     {answering(dataset.Reasoning, "[SEG] and [SEG].", masked, dataset.Object{}, masked), ""},
		"[SEG] as text": {answering("", "[SEG]"), ""},
		"a refusal":     {answering(dataset.Tiny, refusal), ""},
		"two answers":   {turns(chat.Reply("And so.")), source.BadTurns},
		"no answer":     {turns(chat.Ask(0, "And?")), source.BadTurns},
		"image in answer": {func(e *dataset.Example) {
			e.Messages[0].Content, e.Messages[1].Content = e.Messages[1].Content, e.Messages[0].Content
		}, source.BadTurns},
		"blank answer":    {answering("", " \n"), source.EmptyMessage},
		"missing":         {showing(dataset.Image{Path: "gone.png"}), source.MissingImage},
		"cut short":       {showing(dataset.Image{Path: "cut.png"}), source.UnreadableImage},
		"a folder":        {showing(dataset.Image{Path: "."}), source.UnreadableImage},
		"bad bytes":       {showing(dataset.Image{Path: "a.png", Bytes: []byte("text")}), source.UnreadableImage},
		"too large":       {showing(dataset.Image{Path: "wide.png"}), ImageTooLarge},
		"crop":            {closeUp(outside, nil), source.BadBox},
		"object's box":    {answering("", "Yes.", dataset.Object{Box: &outside}), source.BadBox},
		"spelled box":     {func(e *dataset.Example) { e.Messages[1] = protocol.ReplyBoxes(inside, outside) }, source.BadBox},
		"close-up's mask": {closeUp(inside, maskOn(100, 200)), BadMask},
		"object's mask":   {answering(dataset.Segment, "[SEG]", dataset.Object{Mask: maskOn(200, 99)}), BadMask},
		"ignore mask":     {answering("", "Yes.", dataset.Object{Ignore: maskOn(2, 2)}), BadMask},
		"mask of no image": {func(e *dataset.Example) {
			e.Images, e.Messages[0], e.Objects = nil, chat.Ask(0, "Hm?"), []dataset.Object{masked}
		}, BadMask},
		"too few [SEG]": {answering(dataset.Referring, "[SEG]", masked, masked), SegMismatch},
		"no mask":       {answering(dataset.Outlined, "[SEG]"), SegMismatch},
		"should refuse": {answering(dataset.Absent, "No."), RefusalMismatch},
		"should answer": {answering(dataset.Evidence, refusal), RefusalMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			d := saved(t, []dataset.Example{row("x", "a.png"), row("y", "a.png", test.edit)}, nil)
			if d.Manifest.Builder = "switch"; test.reason == "" {
				wantFindings(t, d)
			} else {
				wantFindings(t, d, "train 2 y: "+string(test.reason))
			}
		})
	}
}

func TestCheckComparesRowsAndSplits(t *testing.T) {
	embedded := func(e *dataset.Example) { e.Images[0].Bytes = blankPNG(200, 100) }
	d := saved(t,
		[]dataset.Example{row("1", "a.png"), row("", "copy.png"), row(" ", "000000000042.jpg"), row("4", "gone.png")},
		[]dataset.Example{row("1", "copy.png"), row("6", "COCO_val2014_000000000042.jpg"), row("7", "b.png"), row("8", "lost.png"), row("9", "", embedded)})
	report := wantFindings(t, d, "train 2 : empty id", "train 3  : empty id", "train 4 4: missing image",
		"val 1 1: repeated id", "val 1 1: image in both splits", "val 2 6: image in both splits", "val 4 8: missing image", "val 5 9: image in both splits")
	var text strings.Builder
	testkit.Check(report.Print(&text))
	for _, phrase := range []string{
		"same bytes as an image of " + d.Dir + "/train/part-00000.parquet: row 1\n", "coco:42",
		"9 rows and 8 images: 8 faults, 7 bad rows\n  image in both splits  3\n  empty id              2\n",
	} {
		if !strings.Contains(text.String(), phrase) {
			t.Errorf("no %q in:\n%s", phrase, &text)
		}
	}
}

func TestCheckRecountsWhatItCanRead(t *testing.T) {
	d := saved(t, []dataset.Example{row("1", "a.png", answering(dataset.Tiny, "Yes."))}, []dataset.Example{row("2", "b.png")})
	wantFindings(t, d)
	d.Manifest.Counts[dataset.Train] = dataset.Counts{Rows: 2, Images: 0, Kinds: map[dataset.Kind]int{dataset.Absent: 1}}
	wantFindings(t, d, slices.Repeat([]string{"manifest.json 0 : wrong manifest count"}, 4)...)

	testkit.Check(os.Truncate(filepath.Join(d.Dir, "train", "part-00000.parquet"), 900))
	testkit.Check(os.RemoveAll(filepath.Join(d.Dir, "val")))
	wantFindings(t, d, "train 0 : unreadable file", "val 0 : unreadable file")
	_, err := Summarize(t.Context(), d, nil)
	testkit.Mentions(t, err, "part-00000.parquet: it is damaged", "dataset check")
}

func TestCheckNamesARowThatItCannotRead(t *testing.T) {
	d := saved(t, []dataset.Example{row("1", "a.png")}, nil)
	d.Manifest.FormatVersion = 2
	rows := testkit.Must(os.ReadFile(filepath.Join("..", "testdata", "pyarrow", "null-in-box.parquet")))
	testkit.Check(os.WriteFile(filepath.Join(d.Dir, "train", "part-00000.parquet"), rows, 0o666))
	if got := testkit.Must(Check(t.Context(), d, nil)).Findings[0]; got.Row != 1 || got.ID != "by-path" || got.Reason != UnreadableRow {
		t.Errorf("got %v", got)
	}
}

func TestAWalkExaminesEachImageOnceAndKeepsTheOrder(t *testing.T) {
	var rows []dataset.Example
	for i := range 2*batchRows + 1 {
		rows = append(rows, row(fmt.Sprint(i), fmt.Sprint(i%1500)))
	}
	d := saved(t, rows, nil)
	var examined atomic.Int64
	visited := 0
	w := walk[string]{
		examine: func(image dataset.Image) string { examined.Add(1); return image.Path },
		visit: func(entry dataset.Entry, paths []*string) error {
			if visited++; entry.Row != visited || *paths[0] != entry.Images[0].Path {
				return fmt.Errorf("visit %d has row %d and the image %q", visited, entry.Row, *paths[0])
			}
			return nil
		},
	}
	if err := w.run(t.Context(), d, nil, ""); err != nil || visited != len(rows) || examined.Load() != 1500 {
		t.Errorf("%d rows and %d images: %v", visited, examined.Load(), err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Check(ended, d, nil)
	testkit.Mentions(t, err, "canceled")
}
