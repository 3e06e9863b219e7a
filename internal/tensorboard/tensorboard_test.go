package tensorboard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func files(dir string) []string { return testkit.Must(filepath.Glob(filepath.Join(dir, "*"))) }

// attempt keeps one value of each tag, at steps 1, 2 and so on.
func attempt(dir string, values ...Value) *Writer {
	return testkit.Must(Open(dir, func(w *Writer) error {
		for i, v := range values {
			w.Add(i+1, 0, v)
		}
		return nil
	}))
}

// outline names a file's events, each with its step.
func outline(path string) string {
	var events []string
	for record := range records(bytes.NewReader(testkit.Must(os.ReadFile(path)))) {
		event, step := message(record), uint64(0)
		if rest := event[9:]; rest[0] == eventStep<<3 { // after the time
			step, _ = protowire.ConsumeVarint(rest[1:])
		}
		value := event.first(eventSummary).first(summaryValue)
		name := cmp.Or(string(value.first(valueTag)), string(event.first(eventFileVersion)), "start")
		if value.first(valueObsolete) != nil {
			name += ":unreadable"
		} else if value.first(valueTensor) != nil {
			name += ":text"
		}
		events = append(events, fmt.Sprint(name, "@", step))
	}
	return strings.Join(events, " ")
}

func TestAFileIsWhatTensorBoardWrites(t *testing.T) {
	const start = 1_700_000_000
	dir := t.TempDir()
	w := attempt(dir)
	opening := len(testkit.Must(os.ReadFile(files(dir)[0])))
	w.begin(start)
	w.Add(1, start+0.25, Value{Tag: "train/loss", Number: 2.7}, Value{Tag: "train/lr"})
	w.Add(300, start+1.5, Value{Tag: "validation/größe", Number: -1e30})
	w.Add(1<<40, start+2, Value{Tag: "samples", Text: strings.Repeat("Ça va? ", 30)})
	testkit.Check(w.Close())
	got, want := testkit.Must(os.ReadFile(files(dir)[0]))[opening:], testkit.Must(os.ReadFile("testdata/events.bin"))
	if !bytes.Equal(got, want) {
		t.Errorf("got\n%x, want\n%x", got, want)
	}
}

func TestRecordsEndAtATearOrAtDamage(t *testing.T) {
	file := testkit.Must(os.ReadFile("testdata/events.bin"))
	var ends []int
	var again []byte
	for record := range records(bytes.NewReader(file)) {
		again = appendRecord(again, record)
		ends = append(ends, len(again))
	}
	if !bytes.Equal(again, file) {
		t.Fatalf("read records that end at %v of %d", ends, len(file))
	}
	for at := range file {
		damaged := slices.Clone(file)
		damaged[at] ^= 0x10
		want, _ := slices.BinarySearch(ends, at+1)
		for _, data := range [][]byte{file[:at], damaged} {
			if got := len(slices.Collect(records(bytes.NewReader(data)))); got != want {
				t.Fatalf("read %d records before byte %d, want %d", got, at, want)
			}
		}
	}
}

func TestAnAttemptReplacesThoseBeforeIt(t *testing.T) {
	dir, loss := t.TempDir(), Value{Tag: "loss"}
	foreign := filepath.Join(dir, "events.out.tfevents.0000000001.host")
	testkit.Check(os.WriteFile(foreign, []byte("another program's"), 0o666))
	testkit.Check(attempt(dir, loss, loss, Value{Tag: "f1"}, Value{Tag: "samples", Text: "a"}, loss).Close())
	killed := files(dir)[1]
	testkit.Check(os.Truncate(killed, testkit.Must(os.Stat(killed)).Size()-3))

	// The second time is for a TensorBoard that did not look in between.
	for range 2 {
		testkit.Check(attempt(dir, loss).Close())
		all := files(dir)
		const want = "brain.Event:2@0 start@0 loss@1 f1@2 f1:unreadable@2 samples:text@2 samples:unreadable@2 start@2"
		if got := outline(all[len(all)-1]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for _, path := range all[:len(all)-1] {
			if size := testkit.Must(os.Stat(path)).Size(); (size > 0) != (path == foreign) {
				t.Errorf("%s has %d bytes", path, size)
			}
		}
	}
}

func TestAFailedHistoryKeepsTheEarlierAttempt(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(attempt(dir, Value{Tag: "loss"}).Close())
	_, err := Open(dir, func(*Writer) error { return errors.New("a bad line") })
	testkit.Mentions(t, err, "a bad line")
	if got := outline(files(dir)[0]); !strings.HasSuffix(got, "loss@1") {
		t.Errorf("the earlier file holds %q", got)
	}
}

func TestATablesCellsStayText(t *testing.T) {
	got := Table([]string{"a&b"}, [][]string{{"</table>\r\n\n# *x*\r```"}})
	const want = "<table><thead><tr><th>a&amp;b</th></tr></thead><tbody><tr><td>&lt;/table&gt;<br><br># *x*<br>```</td></tr></tbody></table>"
	if got != want {
		t.Errorf("got %s", got)
	}
}
