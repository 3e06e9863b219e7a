package dataset

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestSavedRowsReadBackAndBadOnesAreNamed(t *testing.T) {
	images, out := t.TempDir(), filepath.Join(t.TempDir(), "data")
	good := Example{ID: "a", Images: []Image{{Path: "a.png"}}, Messages: []chat.Message{chat.Ask(1, "Why?"), chat.Reply("So.")}}
	testkit.Must(Save(t.Context(), out, images, nil, []Example{good}))
	_, err := Save(t.Context(), out, images, []Example{good, {Messages: good.Messages}}, nil)
	testkit.Mentions(t, err, "train row 2", "0 image(s) but 1 image part(s)")

	var got []Example
	for row, err := range testkit.Must(Open(out)).Rows(Val) {
		got = append(got, testkit.Must(row, err))
	}
	good.Images = []Image{{Path: filepath.Join(images, good.Images[0].Path)}}
	if diff := cmp.Diff([]Example{good}, got); diff != "" {
		t.Error(diff)
	}
}
