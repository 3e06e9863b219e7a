package protocol

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
)

func TestSearchPrompts(t *testing.T) {
	const purpose = "To answer the question: Is it red?, "
	region, box := geom.Sized(100, 100, 100, 50), geom.Sized(110, 110, 10, 10)
	full, blind := Search{"Is it red?", "cup", "Look up."}, Search{Question: "Is it red?"}
	for _, test := range []struct {
		prompt chat.Message
		text   string
		view   *geom.Box
	}{
		{full.AskRegion(), "where is the region of interest in the image based on Look up?", nil},
		{blind.AskRegion(), "where is the region of interest in the image based on the object?", nil},
		{full.AskBoxes(region), "where is each cup based on Look up?", &region},
		{full.AskMask(region, box), "segment the cup at [0.100, 0.200, 0.200, 0.400].", &region},
	} {
		shown, want := chat.ImageParts([]chat.Message{test.prompt}), []chat.Part{{Type: chat.ImagePart, Box: test.view}}
		if test.prompt.Text() != purpose+test.text || !cmp.Equal(shown, want) {
			t.Errorf("got %q on %v, want %q on %v", test.prompt.Text(), shown, purpose+test.text, want)
		}
	}
}

func TestAskWithEvidence(t *testing.T) {
	whole, keep := geom.Sized(0, 0, 200, 100), &mask.Mask{Height: 100, Width: 200}
	prompt := AskWithEvidence("Why?", whole, []Finding{
		{Name: "cup", Box: new(geom.Sized(0, 40, 20, 10)), Mask: keep},
		{Name: "dog", Absent: true}, {Name: "pen", Clue: "Look up."}, {Name: "key"},
	})
	want := "Additional visual information to focus on: cup  at location [0.000, 0.100, 0.400, 0.500]; dog is not there; Look up; key.\nWhy?"
	if got := prompt.Text(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	shown := []chat.Part{{Type: chat.ImagePart}, {Type: chat.ImagePart, Object: true, Box: new(geom.Sized(0, 39, 22, 12)), Mask: keep}}
	if diff := cmp.Diff(shown, chat.ImageParts([]chat.Message{prompt})); diff != "" {
		t.Errorf("images (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(chat.Ask(1, "Why?"), AskWithEvidence("Why?", whole, nil)); diff != "" {
		t.Errorf("with no findings (-want +got):\n%s", diff)
	}
}

func TestClueFor(t *testing.T) {
	cupboard, skis := Clue("cupboard", false, "above", "sink"), Clue("skis", true, "under", "person")
	refusal := Refusal{[]string{"cup", "cupboard", "Skis"}, []string{skis, cupboard}}
	for object, want := range map[string]string{"cup": "", "cupboard": cupboard, "Skis": skis} {
		if got := refusal.ClueFor(object); got != want {
			t.Errorf("%s: got %q, want %q", object, got, want)
		}
	}
	if got := (Refusal{[]string{"cup"}, []string{"Look up."}}).ClueFor("cup"); got != "Look up." {
		t.Errorf("the only object's clue is %q", got)
	}
}

func TestParseSegmentRequest(t *testing.T) {
	const seen = "Can you see the St. Bernard in this picture?"
	requests := map[string]string{
		"could you please segment out the St. Bernard from the photo, please?": seen,
		"Segment the St. Bernard. Please output a segmentation mask.":          seen,
		"What keeps food cold? Please respond with segmentation mask.":         "What keeps food cold?",
	}
	for i, want := range []string{seen, seen, seen, "Where is the St. Bernard?"} {
		requests[fmt.Sprintf(SegmentRequests[i], "St. Bernard")] = want
	}
	for request, want := range requests {
		if got, ok := ParseSegmentRequest(request); !ok || got != want {
			t.Errorf("%q: got %q, %v; want %q", request, got, ok, want)
		}
	}
	for _, question := range []string{
		"", "Segment", "Which segment of the pie is largest?", "What is a segmentation mask?", "Output a segmentation mask.",
		"Segment AB is 5 cm long. How long is BC?", "Say which colours correspond with the segmentation mask.",
	} {
		if plain, ok := ParseSegmentRequest(question); ok {
			t.Errorf("%q was taken as a request about %q", question, plain)
		}
	}
}
