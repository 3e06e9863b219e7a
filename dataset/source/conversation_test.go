package source

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// sketch spells a conversation in a line, with @ for an image part.
func sketch(c Conversation) string {
	var line strings.Builder
	for i, image := range c.Images {
		line.WriteString(image.Name)
		if c.Embedded != nil {
			fmt.Fprintf(&line, "(%s)", c.Embedded[i])
		}
		line.WriteString(" ")
	}
	for _, message := range c.Messages {
		fmt.Fprintf(&line, "|%.1s:", message.Role)
		for _, part := range message.Content {
			line.WriteString(map[chat.PartType]string{chat.ImagePart: "@"}[part.Type] + part.Text)
		}
	}
	return line.String()
}

// messagesWith returns a ShareGPT record with more fields, and a question's content.
func messagesWith(fields, content string) string {
	return `{` + fields + `"messages": [{"role": "user", "content": ` + content + `}, {"role": "assistant", "content": "So."}]}`
}

func TestShareGPT(t *testing.T) {
	const why = `{"type": "text", "text": "Why?"}`
	long := strings.Repeat("x", 50)
	for _, test := range []struct{ record, want string }{
		{llavaWith(`"a.jpg"`, `Why?\n<image>`, "So."), "a.jpg |u:@Why?|a:So."},
		{messagesWith(`"Images": ["a", "b"], "videos": [], `, `"<image> or <image>?"`), "a b |u:@ or @?|a:So."},
		{messagesWith(`"images": ["a", {"bytes": null, "path": "b"}], "system": "Be.", `, `"Why?"`), "a b |s:Be.|u:@@Why?|a:So."},
		{messagesWith(`"images": ["a"], `, `[{"type": "text", "text": "<image> tag?"}, {"type": "image", "text": null}]`), "a |u:<image> tag?@|a:So."},
		{messagesWith(`"image": "a", `, `[{"type": "text", "text": "<image>\nWhy?"}]`), "a |u:@Why?|a:So."},
		{messagesWith(`"images": null, `, `[{"type": "text", "text": "<image> tag?"}]`), "|u:<image> tag?|a:So."},
		{messagesWith("", `[{"type": "image", "image": "file://a"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,eA=="}}, `+why+`]`), "a() (x) |u:@@Why?|a:So."},
		{messagesWith(`"images": ["`+base64.StdEncoding.EncodeToString([]byte(long))+`"], `, `"Why?"`), "(" + long + ") |u:@Why?|a:So."},
		{`{"system": "No.", "conversations": [{"from": "system", "value": "Be."}, {"from": "human", "value": "A"}, {"from": "gpt", "value": "B"}]}`, "|s:Be.|u:A|a:B"},
		{`{"conversation": [{"human": "A", "assistant": "B"}, {"human": "C", "assistant": "D"}], "image": "a"}`, "a |u:@A|a:B|u:C|a:D"},
		{`{"question": "How many?", "answer": 3.0}`, "|u:How many?|a:3"},

		{messagesWith(`"images": ["a", "b"], `, `"<image>Why?"`), string(MarkerMismatch)},
		{messagesWith("", `[{"type": "image"}, `+why+`]`), string(MarkerMismatch)},
		{messagesWith("", `[{"type": "video"}, `+why+`]`), string(BadTurns)},
		{messagesWith("", `"Why?", "tool_calls": [{}]`), string(BadTurns)},
		{strings.Replace(messagesWith("", `"Why?"`), "assistant", "function_call", 1), string(BadTurns)},
		{`{"messages": [{"role": "user", "content": "A"}, {"role": "assistant", "content": [{"type": "image", "image": "a"}]}]}`, string(BadTurns)},
		{messagesWith("", "null"), string(EmptyMessage)},
		{messagesWith("", "4"), string(Malformed)},
		{messagesWith(`"videos": ["a.mp4"], `, `"<video>Why?"`), string(Malformed)},
		{messagesWith(`"images": ["a"], `, `[{"type": "image", "box": [0, 0, 1, 1]}]`), string(Malformed)},
	} {
		conversations, problems, err := ReadConversations(t.Context(), specFor(t, "sharegpt", test.record))
		var got []string
		for _, c := range conversations {
			got = append(got, sketch(c))
		}
		for _, problem := range problems {
			got = append(got, string(problem.Reason))
		}
		if err != nil || !slices.Equal(got, []string{test.want}) {
			t.Errorf("%s: got %q, %v, %v; want %q", test.record, got, problems, err, test.want)
		}
	}
}

func sidesOf(images [][]byte) (sides []int) {
	for _, content := range images {
		sides = append(sides, testkit.Must(picture.Measure(content)).Width)
	}
	return sides
}

func TestParquetLayouts(t *testing.T) {
	for _, layout := range []string{"messages", "struct-of-lists", "cauldron", "question"} {
		spec := Spec{Format: "parquet", Path: "testdata/tables/" + layout + ".parquet", Images: "photos"}
		got, problems, err := ReadConversations(t.Context(), spec)
		if err != nil || len(got) != 1 {
			t.Fatal(layout, err, problems)
		}
		want := Conversation{
			Origin: Origin{spec.Path, "row 1 (id 7)"}, ID: "7", Images: []ImageFile{{Root: "photos", Name: "a.png"}, {Root: "photos"}},
			Embedded: got[0].Embedded, Messages: []chat.Message{chat.Ask(2, "Why?"), chat.Reply("So.")},
		}
		if diff := cmp.Diff(want, got[0]); diff != "" || !slices.Equal(sidesOf(got[0].Embedded), []int{1, 2}) {
			t.Errorf("%s: %s", layout, diff)
		}
		_, _, err = ReadImages(t.Context(), spec)
		testkit.Mentions(t, err, spec.Path, "row 1", "builders need image files")
	}
	_, _, err := ReadConversations(t.Context(), Spec{Format: "parquet", Path: "testdata/tables/captions.parquet"})
	testkit.Mentions(t, err, "captions.parquet", "its columns are caption, id, images")
}

func TestAnEmptyFileIsRefused(t *testing.T) {
	for _, text := range []string{"", "\ufeff \r\n"} {
		wantRefusal(t, specFor(t, "llava", text), "the file is empty")
	}
}

func TestRecordLayouts(t *testing.T) {
	for text, want := range map[string][]string{
		`{"a": 1}`:                                          {"line 1"},
		"\n {\"a\": [\r\n{}\r\n]}":                          {"record 1"},
		"{ \"a\": 1,\n  \"b\": 2 }\n{}\n":                   {"record 1", "record 2"},
		"{\"a\": \"" + strings.Repeat("x", 1<<17) + "\"\n}": {"record 1"},
		"{\"a\": [\n{\"a\": 1}\n":                           {"line 1", "line 2"},
		"[]":                                                nil,
	} {
		var got []string
		err := (&input{ctx: t.Context()}).records(specFor(t, "", text).Path, func(origin Origin, _ []byte) error {
			got = append(got, origin.Record)
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%.40q: got %q, %v", text, got, err)
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	nested := func(depth int) string {
		return `{"a": ` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	read := func(text string) error {
		return (&input{ctx: t.Context()}).records(specFor(t, "", text).Path, func(Origin, []byte) error { return nil })
	}
	deep := nested(maxNesting + 1)
	for _, text := range []string{deep, "{}\n" + deep, "[" + deep + "]", "{\n" + deep[1:]} {
		testkit.Mentions(t, read(text), "file.json", "more than 10000 levels")
	}
	if err := read(nested(maxNesting)); err != nil {
		t.Error(err)
	}
}
