// Package tensorboard writes the event files that TensorBoard reads.
//
// Each attempt at a run writes the whole history into a new file, and empties the earlier ones. So a
// torn record hides nothing, and a TensorBoard that starts afresh meets each step once. One that was
// left running must be made to forget, and its two loaders differ: the one in Python drops all
// that follows the start of a session, and the default one drops all that follows a new value of the same tag.
package tensorboard

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// fileName is of an attempt's start in Unix seconds. TensorBoard reads files in the order of their names.
const fileName = "events.out.tfevents.%010d.fovea"

// A Writer adds events to one attempt's file.
type Writer struct {
	file     *os.File
	buffered *bufio.Writer // it keeps its first error, so nothing follows a torn record
	lastStep int
	stale    map[string]Value // a blank for each tag that only earlier attempts have written

	summary, value, event message // buffers
}

// Open starts an attempt in dir, which it makes if it is missing. History adds the steps that are to be kept.
func Open(dir string, history func(*Writer) error) (*Writer, error) {
	earlier, began, err := attempts(dir)
	if err != nil {
		return nil, err
	}
	w := &Writer{stale: map[string]Value{}}
	for _, path := range earlier {
		if err := w.noteStaleTags(path); err != nil {
			return nil, err
		}
	}
	if w.file, err = os.Create(filepath.Join(dir, fmt.Sprintf(fileName, began))); err != nil {
		return nil, err
	}
	w.buffered = bufio.NewWriterSize(w.file, 1<<16)
	w.begin(float64(began))
	if err = history(w); err == nil {
		w.withdrawStaleTags(float64(began))
		err = w.Flush()
	}
	if err == nil {
		err = empty(earlier)
	}
	if err != nil {
		w.file.Close()
		return nil, err
	}
	return w, nil
}

// attempts returns the files in dir that Open made, and a time whose name sorts after theirs.
func attempts(dir string) (paths []string, next int64, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, 0, err
	}
	entries, err := os.ReadDir(dir)
	next = time.Now().Unix()
	for _, entry := range entries {
		var began int64
		if _, err := fmt.Sscanf(entry.Name(), fileName, &began); err == nil {
			paths, next = append(paths, filepath.Join(dir, entry.Name())), max(next, began+1)
		}
	}
	return paths, next, err
}

// empty keeps the files themselves, since the loader in Python never gets past one that has gone.
func empty(paths []string) error {
	for _, path := range paths {
		if err := os.Truncate(path, 0); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) noteStaleTags(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for event := range records(file) {
		for value := range message(event).first(eventSummary).each(summaryValue) {
			tag := value.first(valueTag)
			if _, noted := w.stale[string(tag)]; noted {
				continue
			}
			blank := Value{Tag: string(tag)}
			if value.first(valueTensor) != nil {
				blank.Text = " "
			}
			w.stale[blank.Tag] = blank
		}
	}
	return nil
}

// withdrawStaleTags ends the series that the history has not overwritten. A blank declares each one's
// kind, and is dropped in turn: by the default loader for a value that it cannot show, and by Python's for the session.
func (w *Writer) withdrawStaleTags(now float64) {
	if len(w.stale) == 0 {
		return
	}
	step := w.lastStep + 1
	for _, tag := range slices.Sorted(maps.Keys(w.stale)) {
		w.Add(step, now, w.stale[tag])
		w.write(step, now, eventSummary, message{}.bytes(summaryValue, message{}.text(valueTag, tag).bytes(valueObsolete, nil)))
	}
	w.startSession(step, now)
}

func (w *Writer) begin(now float64) {
	w.write(0, now, eventFileVersion, message("brain.Event:2"))
	w.startSession(0, now)
}

func (w *Writer) startSession(step int, now float64) {
	w.write(step, now, eventSessionLog, message{}.varint(sessionStatus, sessionStart))
}

// Add records values at a step, and at a time in Unix seconds. A failure is reported by Flush.
func (w *Writer) Add(step int, time float64, values ...Value) {
	w.summary, w.lastStep = w.summary[:0], max(w.lastStep, step)
	for _, v := range values {
		w.value = v.appendTo(w.value[:0])
		w.summary = w.summary.bytes(summaryValue, w.value)
		delete(w.stale, v.Tag)
	}
	w.write(step, time, eventSummary, w.summary)
}

func (w *Writer) write(step int, time float64, field protowire.Number, content message) {
	w.event = w.event[:0].float64(eventWallTime, time).varint(eventStep, step).bytes(field, content)
	_, _ = w.buffered.Write(appendRecord(w.buffered.AvailableBuffer(), w.event))
}

// Flush shows TensorBoard what has been added.
func (w *Writer) Flush() error { return w.buffered.Flush() }

// Close flushes the file and closes it.
func (w *Writer) Close() error { return cmp.Or(w.Flush(), w.file.Close()) }
