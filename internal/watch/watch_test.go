package watch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

const validationLine = `{"step":%d,"rows":3,"loss":0.5,"exact":{"tiny":0.25},"seg":{"masks":2,"loss":1,"giou":0.75,"by":[{"size":7}]},` +
	`"samples":[{"id":"a","prompt":"*Why?*","wanted":"<b>","reply":"No."}]}` + "\n"

func validationAt(step int) []byte { return fmt.Appendf(nil, validationLine, step) }

func stepLine(step int) []byte {
	const line = `{"step":%[1]d,"loss":%[1]d.5,"samples":%d,"grad_norm":3,"lr":0.25,"tokens":600,"seconds":2,"memory_gb":1.5,"time":%d}` + "\n"
	return fmt.Appendf(nil, line, step, 8*step, 1_700_000_000+step)
}

// events returns all that TensorBoard would read.
func events(dir string) (all []byte) {
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(dir, eventsDir, "*"))) {
		all = append(all, testkit.Must(os.ReadFile(path))...)
	}
	return all
}

func wantScalars(t *testing.T, dir string, want map[string][]float32) {
	t.Helper()
	for tag, values := range want {
		var got []float32
		for _, after := range bytes.Split(events(dir), []byte(tag+"\x15"))[1:] { // the key of a float
			got = append(got, math.Float32frombits(binary.LittleEndian.Uint32(after)))
		}
		if !slices.Equal(got, values) {
			t.Errorf("%s is %v, want %v", tag, got, values)
		}
	}
}

func wantOnPage(t *testing.T, dir string, phrases ...string) {
	t.Helper()
	page := string(testkit.Must(os.ReadFile(filepath.Join(dir, pageFile))))
	for _, phrase := range phrases {
		if !strings.Contains(page, phrase) {
			t.Errorf("the page lacks %q", phrase)
		}
	}
}

func TestARunFromStartToFinish(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(os.WriteFile(filepath.Join(dir, draftFile), []byte("left by a kill"), 0o666))
	w := testkit.Must(Open(dir, Run{Title: "Cats", Steps: 10, Facts: [][2]string{{"model", "tiny"}}, PlannedGB: 4}, nil, nil))
	testkit.Check(w.Step(stepLine(1)))
	wantOnPage(t, dir, "Cats", "tiny", "Step 0 of 10")
	wantScalars(t, dir, map[string][]float32{
		"train/loss": {1.5}, "train/mask_loss": nil, "train/grad_norm": {3}, "train/lr": {0.25},
		"speed/samples_per_second": {4}, "speed/tokens_per_second": {300}, "memory/peak_gb": {1.5},
	})

	w.page.Updated = w.page.Updated.Add(-pageInterval)
	testkit.Check(w.Step([]byte(`{"step":2,"loss":null,"samples":12,"grad_norm":null,"lr":0,"tokens":600,"seconds":2}`)))
	wantOnPage(t, dir, "Step 2 of 10", "<b>16 s</b> left", "skipped <b>1<", "planned <b>4<")

	testkit.Check(w.Validation(validationAt(2), map[string]image.Image{"a": image.NewGray(image.Rect(0, 0, 9, 9))}))
	wantOnPage(t, dir, "validation <b>1.5<", "gIoU <b>0.75<", "*Why?*", "data:image/jpeg")
	wantScalars(t, dir, map[string][]float32{
		"train/loss": {1.5}, "speed/samples_per_second": {4, 2}, "validation/step": nil, "validation/rows": {3}, "validation/loss": {0.5},
		"validation/exact/tiny": {0.25}, "validation/seg/giou": {0.75}, "validation/seg/by/0/size": {7},
	})
	if !bytes.Contains(events(dir), []byte("<td>a</td><td>*Why?*</td><td>&lt;b&gt;</td><td>No.</td>")) {
		t.Error("the events lack the sample")
	}

	testkit.Check(w.Close("finished"))
	wantOnPage(t, dir, "Finished at step 2")
	if entries := testkit.Must(os.ReadDir(dir)); len(entries) != 2 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestAResumedRunShowsEachStepOnce(t *testing.T) {
	dir := t.TempDir()
	killed := testkit.Must(Open(dir, Run{}, slices.Concat(stepLine(1), stepLine(2), stepLine(3), stepLine(4)), slices.Concat(validationAt(2), validationAt(4))))
	defer killed.events.Close()

	older := `{"step":1,"loss":9,"samples":8,"grad_norm":3,"lr":0,"tokens":600,"seconds":2}`
	w := testkit.Must(Open(dir, Run{Steps: 5}, slices.Concat([]byte("\ufeff"+older+"\r\n\r\n"), stepLine(2)), validationAt(2)))
	wantOnPage(t, dir, "Step 2 of 5", "*Why?*")
	testkit.Check(w.Validation(validationAt(2), nil))
	testkit.Check(w.Step(stepLine(3)))
	testkit.Check(w.Close("stopped"))
	wantScalars(t, dir, map[string][]float32{"train/loss": {9, 2.5, 3.5}, "memory/peak_gb": {1.5, 1.5}, "validation/loss": {0.5}})
}

func TestABadLineIsNamed(t *testing.T) {
	dir := t.TempDir()
	_, err := Open(dir, Run{}, slices.Concat(stepLine(1), stepLine(1)), nil)
	testkit.Mentions(t, err, "metrics.jsonl, line 2", "step 1 does not follow step 1")
	_, err = Open(dir, Run{}, nil, []byte("\n{"))
	testkit.Mentions(t, err, "validation.jsonl, line 2")

	w := testkit.Must(Open(dir, Run{}, stepLine(1), nil))
	testkit.Mentions(t, w.Step([]byte(`{"loss":"low"}`)), "after step 1", "loss")
	testkit.Mentions(t, w.Validation([]byte(`{"samples":1}`), nil), "after step 1", "samples")
	testkit.Check(w.Close("stopped"))
}

// BenchmarkStep leaves out the page, which BenchmarkPage times.
func BenchmarkStep(b *testing.B) {
	w := testkit.Must(Open(b.TempDir(), Run{}, nil, nil))
	for b.Loop() {
		testkit.Check(w.Step(stepLine(w.page.Step + 1)))
	}
	testkit.Check(w.Close("finished"))
}

func BenchmarkPage(b *testing.B) {
	var metrics []byte
	for step := range 1_000_000 {
		metrics = append(metrics, stepLine(step+1)...)
	}
	w := testkit.Must(Open(b.TempDir(), Run{}, metrics, validationAt(1)))
	for b.Loop() {
		testkit.Check(w.writePage())
	}
	testkit.Check(w.Close("finished"))
}
