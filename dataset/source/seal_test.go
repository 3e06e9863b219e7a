package source

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	sealCat     = `{"name": "cat", "bbox": [10, 20, 30, 10]}`
	sealSearch  = `"search": 0, "target_instances": [` + sealCat + `, {"name": "Toy car ", "bbox": [90, 0, 20, 10]}],`
	sealFocus   = `<image>\nAdditional visual information to focus on: <object>; <object>.\n`
	sealRefusal = protocol.RefusalOpening + protocol.RefusalRest + " cat."
)

var sealObjects = []Instance{{Class: "cat", Box: geom.Sized(10, 20, 30, 10)}, {Class: "toy car", Box: geom.Sized(90, 0, 10, 10)}}

// sealWith returns a record about the photo a.png, with extra fields and some turns.
func sealWith(fields string, turns ...string) string {
	for i, turn := range turns {
		turns[i] = `{"from": "` + []string{"human", "gpt"}[i%2] + `", "value": "` + turn + `"}`
	}
	return `{"image": "a.png", ` + fields + ` "conversations": [` + strings.Join(turns, ", ") + "]}\n"
}

func sealSpec(t *testing.T, records ...string) Spec {
	folder := scatter(t, map[string]string{"a.png": greyPhoto(100, 50), "seal.json": strings.Join(records, "")})
	return Spec{Format: "seal", Path: filepath.Join(folder, "seal.json"), Images: folder}
}

func TestSEALConversationsShowEvidenceAsFASTDoes(t *testing.T) {
	spec := sealSpec(t,
		sealWith(sealSearch, sealFocus+"Which is left?", "The cat.", "And <object>", "The <object> too."),
		sealWith("", `<image>\nWhat is an <object> tag?`, sealRefusal))
	got, problems, err := ReadConversations(t.Context(), spec)
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	findings := []protocol.Finding{{Name: "cat", Box: &sealObjects[0].Box}, {Name: "toy car", Box: &sealObjects[1].Box}}
	asked := protocol.AskWithEvidence("Which is left?", geom.Sized(0, 0, 100, 50), findings)
	again := chat.Message{Role: chat.User, Content: append([]chat.Part{{Type: chat.TextPart, Text: "And cat "}}, asked.Content[2:5]...)}
	photo := []ImageFile{{Root: spec.Images, Name: "a.png"}}
	want := []Conversation{
		{
			Origin: Origin{spec.Path, "line 1"}, Images: slices.Repeat(photo, 4), Objects: sealObjects,
			Messages: []chat.Message{asked, chat.Reply("The cat."), again, chat.Reply("The cat too.")},
		},
		{Origin: Origin{spec.Path, "line 2"}, Images: photo, Messages: []chat.Message{chat.Ask(1, "What is an <object> tag?"), chat.Reply(sealRefusal)}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSEALQuestionsAreBare(t *testing.T) {
	spec := sealSpec(t,
		sealWith("", `<image>\nWhat colour is the cat?`, sealRefusal),
		sealWith(sealSearch, sealFocus+"Which is left?", "The cat."),
		sealWith(`"target_instances": [`+sealCat+`],`, `Is the cat asleep?\n<image>`, sealRefusal),
		sealWith(sealSearch, `<image>\nIs the <object> awake?`, "Yes.", "Is it day?", "No."),
		`{"conversations": [{"from": "human", "value": "Hello"}, {"from": "gpt", "value": "Hello"}]}`+"\n",
		sealWith(sealSearch, sealFocus+"<object>?", "No."),
		sealWith(strings.Replace(sealSearch, "90", "100", 1), sealFocus+"Outside?", "Yes."),
		strings.Replace(sealWith(sealSearch, sealFocus+"Lost?", "Yes."), "a.png", "b.png", 1))
	expectGathered(t, spec, []Image{{
		ImageFile: ImageFile{Name: "a.png"}, Width: 100, Height: 50, Instances: sealObjects,
		Queries: []Query{
			{Text: "What colour is the cat?"},
			{Text: "Which is left?", Answer: "The cat.", Targets: []int{0, 1}},
			{Text: "Is the cat asleep?", Targets: []int{0}},
			{Text: "Is the cat awake?", Answer: "Yes.", Targets: []int{0}},
			{Text: "Is it day?", Answer: "No."},
		},
	}}, "line 6: image marker mismatch", "line 7: bad box", "line 8: missing image")
}
