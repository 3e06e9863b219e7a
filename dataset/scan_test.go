package dataset

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestScanGoesOnPastBadRowsAndFiles(t *testing.T) {
	bad := Example{ID: "no-messages"}
	d := written(t, slices.Concat(slices.Repeat(storedRows[:1], 70), []Example{bad, storedRows[1]}), false)
	sound := testkit.Must(os.ReadFile(filepath.Join(d.Dir, "train", "part-00000.parquet")))
	writeFile(t, filepath.Join(d.Dir, "train", "cut.parquet"), sound[:len(sound)/2])

	var got []string
	for entry := range d.Scan(Val, Train) {
		if entry.ID != storedRows[0].ID {
			got = append(got, fmt.Sprintln(entry.Split, filepath.Base(entry.File), entry.Row, entry.ID, entry.Err != nil))
		}
	}
	want := []string{"train cut.parquet 0  true\n", "train part-00000.parquet 71 no-messages true\n", "train part-00000.parquet 72 text-only false\n"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for example, err := range d.Rows(Train) {
		if err == nil {
			t.Fatalf("Rows went on to %q", example.ID)
		}
	}
}

func TestScanLosesNoRowSilentlyWhereADiskLostABlock(t *testing.T) {
	d := written(t, storedRows, false)
	path := filepath.Join(d.Dir, "train", "part-00000.parquet")
	sound, refused := testkit.Must(os.ReadFile(path)), 0
	const block = 256
	for start := 0; start+block <= len(sound); start += block {
		damaged := bytes.Clone(sound)
		clear(damaged[start : start+block])
		writeFile(t, path, damaged)
		entries := slices.Collect(d.Scan(Train))
		if slices.ContainsFunc(entries, func(e Entry) bool { return e.Err != nil }) {
			refused++
		} else if len(entries) != len(storedRows) {
			t.Errorf("zeros at %d leave %d rows and no error", start, len(entries))
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
