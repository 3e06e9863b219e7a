package source

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
)

func specFor(t *testing.T, format, text string) Spec {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.json")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return Spec{Format: format, Path: path}
}

func TestCOCOInAnyOrderWithAnyIDs(t *testing.T) {
	images, problems, err := ReadImages(t.Context(), specFor(t, "coco", "\ufeff"+`{
		"annotations": [
			{"id": 908400553664, "image_id": "7", "category_id": 1.0, "bbox": [1, 2, 3, 0], "segmentation": [[1, 2]]},
			{"image_id": 7, "category_id": "1", "bbox": ["90", -5, 2e1, 15], "iscrowd": true, "segmentation": {"counts": "x"}}],
		"info": {"images": []},
		"categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
		"images": [{"id": 7, "file_name": "a.jpg", "width": 100.0, "height": "50", "coco_url": "http://example.com/val2017/a.jpg"}]}`))
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	want := []Image{{
		ImageFile: ImageFile{Name: "a.jpg", Folder: "val2017"}, Width: 100, Height: 50,
		Instances:  []Instance{{Class: "cat", Box: geom.Sized(1, 2, 3, 0)}, {Class: "cat", Box: geom.Sized(90, 0, 10, 10), Crowd: true}},
		Exhaustive: map[string]bool{"cat": true, "dog": true},
	}}
	if diff := cmp.Diff(want, images, cmpopts.IgnoreTypes(Origin{}, Outline{})); diff != "" {
		t.Error(diff)
	}
}

// cocoWith returns a file with two sound images, one sound annotation, and the extra records.
func cocoWith(image, annotation string) string {
	return `{"categories": [{"id": 1, "name": "cat"}],
		"images": [{"id": 1, "file_name": "a", "width": 9, "height": 9}, {"id": 2, "file_name": "b", "width": 9, "height": 9}` + image + `],
		"annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1]}` + annotation + `]}`
}

func TestCOCOBadRecords(t *testing.T) {
	for _, test := range []struct {
		image, annotation string
		reason            Reason
		record            string
		imagesLeft        int
	}{
		{`, {"id": 2, "file_name": "c", "width": 9, "height": 9}`, "", RepeatedID, "images[2] (id 2)", 1},
		{`, {"id": 3, "width": 9, "height": 9}`, "", Malformed, "images[2] (id 3)", 2},
		{`, {"id": 3, "file_name": "c", "width": "wide", "height": 9}`, "", Malformed, "images[2] (id 3)", 2},
		{`, null`, "", Malformed, "images[2]", 2},
		{"", `, {"id": 5, "image_id": 3, "category_id": 1, "bbox": [0, 0, 1, 1]}`, UnknownImage, "annotations[1] (id 5)", 2},
		{"", `, {"image_id": 2, "category_id": 4, "bbox": [0, 0, 1, 1]}`, UnknownCategory, "annotations[1]", 1},
		{"", `, {"bbox": "none", "image_id": 2, "category_id": 1}`, BadBox, "annotations[1]", 1},
		{"", `, {"image_id": 2, "category_id": 1, "bbox": [0, 0, 1]}`, BadBox, "annotations[1]", 1},
		{"", `, {"image_id": 2, "category_id": 1, "bbox": [0, null, 1, 1]}`, BadBox, "annotations[1]", 1},
		{"", `, {"image_id": 2, "category_id": 1, "bbox": [5, 5, -1, 1]}`, BadBox, "annotations[1]", 1},
		{"", `, {"image_id": 2, "category_id": 1, "bbox": [9, 0, 4, 4]}`, BadBox, "annotations[1]", 1},
		{"", `, {"image_id": 2, "category_id": 1, "bbox": [0, 0, 1, 1], "iscrowd": 2}`, Malformed, "annotations[1]", 1},
	} {
		images, problems, err := ReadImages(t.Context(), specFor(t, "coco", cocoWith(test.image, test.annotation)))
		if err != nil || len(images) != test.imagesLeft || len(problems) != 1 ||
			problems[0].Reason != test.reason || problems[0].Record != test.record {
			t.Errorf("%s%s: got %d images, %v, %v", test.image, test.annotation, len(images), problems, err)
		}
	}
}

func TestCOCOUnusableFiles(t *testing.T) {
	sound := cocoWith("", "")
	for _, test := range []struct{ text, want string }{
		{"", "the file is empty"},
		{"[]", `expected "{"`},
		{sound[:len(sound)-9], "unexpected EOF"},
		{sound + sound, "more text follows"},
		{strings.Replace(sound, "categories", "licenses", 1), `no "categories"`},
		{strings.Replace(sound, `"cat"}`, `"cat"}, {"id": 1, "name": "dog"}`, 1), `names both "cat" and "dog"`},
	} {
		_, _, err := ReadImages(t.Context(), specFor(t, "coco", test.text))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want an error with %q", err, test.want)
		}
	}
}

func TestReadingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := ReadImages(ctx, specFor(t, "coco", cocoWith("", ""))); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// llavaWith returns a record with the given image field and one exchange.
func llavaWith(image, question, answer string) string {
	return `{"id": 3, "image": ` + image + `, "conversations": [{"from": "Human", "value": "` + question +
		`"}, {"from": "GPT", "value": "` + answer + `"}]}`
}

func TestLLaVAMarkers(t *testing.T) {
	image := chat.Part{Type: chat.ImagePart}
	text := func(s string) chat.Part { return chat.Part{Type: chat.TextPart, Text: s} }
	for _, test := range []struct {
		images, question string
		want             []chat.Part
	}{
		{`"a.jpg"`, `<image>\nWhat?`, []chat.Part{image, text("What?")}},
		{`"a.jpg"`, `What?\r\n<image>`, []chat.Part{image, text("What?")}},
		{`"a.jpg"`, `Is <image> a cat?`, []chat.Part{image, text("Is a cat?")}},
		{`"a.jpg"`, `<image>`, []chat.Part{image}},
		{`["a.jpg", "b.jpg"]`, `A:\n<image>\nB: <image>\nSame?`, []chat.Part{text("A:"), image, text("B: "), image, text("Same?")}},
		{`null`, `What?\n`, []chat.Part{text("What?\n")}},
		{`""`, `What?`, []chat.Part{text("What?")}},
	} {
		got, problems, err := ReadConversations(t.Context(), specFor(t, "llava", llavaWith(test.images, test.question, "An <image> tag.")))
		if err != nil || len(got) != 1 {
			t.Fatal(test.question, err, problems)
		}
		want := []chat.Message{{Role: chat.User, Content: test.want}, chat.Reply("An <image> tag.")}
		if diff := cmp.Diff(want, got[0].Messages); diff != "" {
			t.Errorf("%s: %s", test.question, diff)
		}
	}
}

func TestLLaVAFileLayouts(t *testing.T) {
	long := strings.Repeat("long ", 20_000)
	record := llavaWith(`"a.jpg"`, "<image>Why?", long)
	for name, text := range map[string]string{
		"array":           "\ufeff\r\n [" + record + ",\r\n" + record + "]\r\n",
		"lines":           "\ufeff" + record + "\r\n\r\n" + record,
		"lines with ends": "\n" + record + "\n" + record + "\n \n",
	} {
		got, problems, err := ReadConversations(t.Context(), specFor(t, "llava", text))
		if err != nil || len(problems) > 0 || len(got) != 2 || got[1].ID != "3" || got[1].Messages[1].Text() != long {
			t.Errorf("%s: got %d conversations, %v, %v", name, len(got), problems, err)
		}
	}
}

func TestLLaVABadRecords(t *testing.T) {
	sound := llavaWith("null", "Why?", "So.")
	for record, want := range map[string]Reason{
		llavaWith(`"a.jpg"`, "Why?", "So."):                       MarkerMismatch,
		llavaWith(`"a.jpg"`, "<image><image>", "So."):             MarkerMismatch,
		llavaWith("null", "<image>", "So."):                       MarkerMismatch,
		llavaWith("null", "Why?", " "):                            EmptyMessage,
		llavaWith("4", "Why?", "So."):                             Malformed,
		sound[:30]:                                                Malformed,
		strings.Replace(sound, "GPT", "tool", 1):                  BadTurns,
		strings.Replace(sound, "GPT", "human", 1):                 BadTurns,
		`{"conversations": [{"from": "human", "value": "Why?"}]}`: BadTurns,
		`{"id": 1}`: BadTurns,
	} {
		got, problems, err := ReadConversations(t.Context(), specFor(t, "llava", sound+"\n\n"+record+"\n"+sound))
		if err != nil || len(got) != 2 || len(problems) != 1 || problems[0].Reason != want || !strings.HasPrefix(problems[0].Record, "line 3") {
			t.Errorf("%s: got %d conversations, %v, %v", record, len(got), problems, err)
		}
	}
}
