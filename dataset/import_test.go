package dataset

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// conversations writes a LLaVA record with id 7 for each list of image numbers.
func conversations(t *testing.T, records ...[]int) Options {
	t.Helper()
	dir := t.TempDir()
	var text []byte
	for _, numbers := range records {
		var names []string
		for _, number := range numbers {
			writeFile(t, filepath.Join(dir, fmt.Sprintf("%d.png", number)), blankPNG(t, number))
			names = append(names, fmt.Sprintf(`"%d.png"`, number))
		}
		text = fmt.Appendf(text, `{"id": 7, "image": [%s], "conversations": [{"from": "human", "value": "%sWhy?"}, {"from": "gpt", "value": "So."}]}`+"\n",
			strings.Join(names, ","), strings.Repeat("<image>", len(names)))
	}
	path := filepath.Join(dir, "chat.jsonl")
	writeFile(t, path, text)
	return Options{Sources: []source.Spec{{Format: "llava", Path: path}}, Images: dir, Out: filepath.Join(t.TempDir(), "out")}
}

func TestImportKeepsOrderAndMakesIDsUnique(t *testing.T) {
	d, err := Import(t.Context(), conversations(t, []int{1}, nil, []int{2, 1}))
	testkit.Check(err)
	var got []string
	for _, example := range readAll(t, d, Train) {
		got = append(got, fmt.Sprint(example.ID, " ", len(example.Images)))
	}
	if want := []string{"7 1", "7#2 0", "7#3 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestImportKeepsLinkedImagesInOneSplit(t *testing.T) {
	options := conversations(t, []int{1}, []int{3}, []int{2, 1}, []int{3, 2}, []int{4}, []int{4}, []int{4}, []int{4})
	options.ValShare = 0.5
	for options.Seed = range uint64(5) {
		d, err := Import(t.Context(), options)
		testkit.Check(err)
		if train, val := d.Manifest.Counts[Train], d.Manifest.Counts[Val]; val.Rows != 4 || train.Images+val.Images != 4 {
			t.Errorf("seed %d: got %+v", options.Seed, d.Manifest.Counts)
		}
	}
}
