package remote

import (
	"encoding/base64"
	"image"
	"image/color"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestTheEndpointIsFoundFromAnyBase(t *testing.T) {
	for base, want := range map[string]string{
		"":                              "/v1/chat/completions",
		"/":                             "/v1/chat/completions",
		"/v1/":                          "/v1/chat/completions",
		"/api":                          "/api/v1/chat/completions",
		"/v1beta/openai/":               "/v1beta/openai/chat/completions",
		"/v1/chat/completions/":         "/v1/chat/completions",
		"/m/chat/completions?version=1": "/m/chat/completions?version=1",
	} {
		if got := testkit.Must(endpointOf("https://v1.invalid" + base)).String(); got != "https://v1.invalid"+want {
			t.Errorf("%q gives %s", base, got)
		}
	}
	for _, base := range []string{"", "host.invalid:8000", "ftp://host.invalid", "http://:8000", "http://a b"} {
		_, err := New(Options{URL: base, Model: "m"})
		testkit.Mentions(t, err, "http://")
	}
	_, err := New(Options{URL: "http://host.invalid"})
	testkit.Mentions(t, err, "model")
}

type object = map[string]any

// takeImage decodes and blanks the image of a part that the server got.
func takeImage(body object, turn, part int) (header string, img *image.NRGBA) {
	shown := body["messages"].([]any)[turn].(object)["content"].([]any)[part].(object)["image_url"].(object)
	header, data, _ := strings.Cut(shown["url"].(string), ",")
	shown["url"] = ""
	return header, testkit.Must(picture.Decode(testkit.Must(base64.StdEncoding.DecodeString(data))))
}

func TestARequestReachesTheServerWhole(t *testing.T) {
	s, c := serve(t, yes)
	small := imaging.New(4, 1, color.NRGBA{90, 60, 30, 255})
	keep := testkit.Must(mask.FromRuns([]int{2, 2}, 1, 4))
	text := func(s string) chat.Part { return chat.Part{Type: chat.TextPart, Text: s} }
	var streamed string
	result := testkit.Must(c.Generate(t.Context(), infer.Request{
		Messages: []chat.Message{
			{Role: chat.System, Content: []chat.Part{text("Be "), text("brief.")}},
			chat.Ask(2, ""),
			chat.Reply("Ready."),
			{Role: chat.User, Content: []chat.Part{
				text("Is <this> "), text("é"), {Type: chat.ImagePart, Box: &chat.Box{X0: 1, X1: 3, Y1: 1}, Mask: &keep}, text("?"),
			}},
		},
		Images:      []image.Image{imaging.New(1100, 1000, color.Black), image.NewNRGBA(image.Rect(5, 5, 6, 6)), small},
		Temperature: 0.5, Seed: 1<<63 + 7, Adapter: infer.Base,
		OnText: func(piece string) { streamed += piece },
	}))
	if result.Answer != "Yes." || streamed != "Yes." || s.header.Get("Authorization") != "Bearer "+secret {
		t.Errorf("got %+v, streamed %q, with headers %v", result, streamed, s.header)
	}
	body := s.asked()[0]
	if header, large := takeImage(body, 1, 0); header != "data:image/jpeg;base64" || large.Rect.Max != image.Pt(1100, 1000) {
		t.Errorf("the large image is %s, %v", header, large.Rect)
	}
	_, transparent := takeImage(body, 1, 1)
	header, cut := takeImage(body, 3, 1)
	shown := object{"type": "image_url", "image_url": object{"url": ""}}
	want := object{"model": "m", "max_tokens": 256.0, "temperature": 0.5, "seed": 7.0, "messages": []any{
		object{"role": "system", "content": "Be brief."},
		object{"role": "user", "content": []any{shown, shown}},
		object{"role": "assistant", "content": "Ready."},
		object{"role": "user", "content": []any{object{"type": "text", "text": "Is <this> é"}, shown, object{"type": "text", "text": "?"}}},
	}}
	if diff := cmp.Diff(
		[]any{want, "data:image/png;base64", []byte{255, 255, 255, 255}, []byte{30, 20, 10, 255, 90, 60, 30, 255}},
		[]any{body, header, transparent.Pix, cut.Pix},
	); diff != "" {
		t.Error(diff)
	}
}

func TestImpossibleRequestsAreNotSent(t *testing.T) {
	s, c := serve(t, yes)
	for phrase, spoil := range map[string]func(*infer.Request){
		"opening":       func(r *infer.Request) { r.Opening = &infer.Opening{} },
		`adapter "seg"`: func(r *infer.Request) { r.Adapter = "seg" },
		"for 0 images":  func(r *infer.Request) { r.Images = nil },
		"no pixels":     func(r *infer.Request) { r.Images[0] = nil },
		"outside":       func(r *infer.Request) { r.Messages[0].Content[0].Box = &chat.Box{X0: 8, X1: 9, Y1: 1} },
		"mask":          func(r *infer.Request) { r.Messages[0].Content[0].Mask = &chat.Mask{Width: 3, Height: 1, Counts: "3"} },
	} {
		request := infer.Ask("?", imaging.New(2, 2, color.Black))
		spoil(&request)
		_, err := c.Generate(t.Context(), request)
		testkit.Mentions(t, err, phrase)
	}
	if len(s.asked()) > 0 {
		t.Error("a request was sent")
	}
}

func TestRepliesBecomeResults(t *testing.T) {
	for choice, want := range map[string]string{
		`"message": {"content": "A"}`: "A end",
		`"message": {"content": "A", "refusal": null}, "finish_reason": "length"`:              "A length",
		`"message": {"content": null, "reasoning_content": "Hm"}, "finish_reason": "length"`:   " length",
		`"message": {"content": "No.", "refusal": "No."}, "finish_reason": "stop"`:             " end",
		`"message": {"content": "A"}, "finish_reason": "content_filter"`:                       " end",
		`"message": {"content": [{"type": "x", "text": "Hm"}, {"type": "text", "text": "A"}]}`: "A end",
	} {
		s, c := serve(t, reply(200, `{"choices": [{`+choice+`}]}`))
		result := testkit.Must(c.Generate(t.Context(), infer.Ask("?")))
		if got := result.Answer + " " + string(result.StopReason); got != want {
			t.Errorf("%s gives %q, want %q", choice, got, want)
		}
		if noted := strings.Contains(s.notes.String(), "reasoning"); noted != (want == " length") {
			t.Errorf("%s gives the notes %q", choice, s.notes.String())
		}
	}
}

func TestRefusedParametersAreLeftOutFromThenOn(t *testing.T) {
	s, c := serve(t,
		reply(400, `{"error": {"message": "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}}`),
		reply(400, `{"error": {"message": "Unsupported value: 'temperature' does not support 0 with this model."}}`),
		reply(400, `[{"error": {"code": 400, "message": "Invalid JSON payload received. Unknown name \"seed\": Cannot find field."}}]`),
		yes)
	for range 2 {
		testkit.Must(c.Generate(t.Context(), infer.Request{MaxTokens: 9}))
	}
	asked := s.asked()
	if diff := cmp.Diff(object{"model": "m", "messages": []any{}, "max_completion_tokens": 9.0}, asked[len(asked)-1]); diff != "" || len(asked) != 5 {
		t.Errorf("after %d requests: %s", len(asked), diff)
	}
	if asked[0]["temperature"] != 0.0 || !strings.Contains(s.notes.String(), "takes no temperature") {
		t.Errorf("first sent %v, and noted %q", asked[0], s.notes.String())
	}
}
