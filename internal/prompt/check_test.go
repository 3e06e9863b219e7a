package prompt_test

import (
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestBadConversations(t *testing.T) {
	ask, show, reply := chat.Ask(0, "Why?"), chat.Ask(1, "What?"), chat.Reply("No.")
	imageBy := func(role chat.Role) chat.Message { return chat.Message{Role: role, Content: show.Content} }
	audio := chat.Message{Role: chat.User, Content: []chat.Part{{Type: "audio"}}}
	one := []prompt.Grid{{}}
	for _, test := range []struct {
		family   string
		messages []chat.Message
		images   []prompt.Grid
		want     string
	}{
		{"llava", nil, nil, "no messages"},
		{"llava", []chat.Message{ask, chat.Reply("")}, nil, "message 2: the answer is empty"},
		{"llava", []chat.Message{ask, chat.Reply(" \n")}, nil, "message 2: the answer is empty"},
		{"llava", []chat.Message{say("tool", "4"), reply}, nil, `message 1: unknown role "tool"`},
		{"llava", []chat.Message{audio, reply}, nil, `message 1: unknown part type "audio"`},
		{"llava", []chat.Message{ask, imageBy(chat.Assistant)}, one, "message 2: an image in a turn of the assistant"},
		{"llava", []chat.Message{imageBy(chat.System), ask, reply}, one, "message 1: an image in a turn of the system"},
		{"llava", []chat.Message{ask, say(chat.System, "Hi."), reply}, nil, "message 2: a system message must come first"},
		{"llava", []chat.Message{show, reply}, nil, "1 image parts for 0 images"},
		{"llava", []chat.Message{chat.Ask(0, "<image>"), reply}, one, "0 image parts for 1 images"},
		{"llava", []chat.Message{show, reply}, []prompt.Grid{{Rows: 2, Cols: 2}}, "vicuna_v1 cannot show"},
		{"smolvlm", []chat.Message{show, reply}, []prompt.Grid{{Rows: 2}}, "grid of 2 by 0"},
	} {
		builder, _ := load(t, test.family)
		_, err := builder.Training(test.messages, test.images)
		wantError(t, err, test.want)
		_, err = builder.Inference(test.messages, test.images)
		wantError(t, err, test.want)
	}
}

func TestTrainingNeedsAnswers(t *testing.T) {
	builder, _ := load(t, "llava")
	_, err := builder.Training([]chat.Message{chat.Ask(0, "Why?")}, nil)
	wantError(t, err, "no answer")
	_, err = builder.Training([]chat.Message{chat.Ask(0, "Why?"), chat.Reply("No."), chat.Ask(1, "This?")}, []prompt.Grid{{}})
	wantError(t, err, "image after its last answer")
}

func TestNewBuilderChecksTheModel(t *testing.T) {
	_, tok := load(t, "llava")
	_, err := prompt.NewBuilder(prompt.SmolVLM, tok, 1)
	wantError(t, err, `["<|im_start|>" "<end_of_utterance>"] of template smolvlm`)
	_, err = prompt.NewBuilder(prompt.VicunaV1, tok, 0)
	wantError(t, err, "at least one token")
}
