package source

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/chat"
)

// imageMarker matches the place of an image, with the line breaks that set it apart.
var imageMarker = regexp.MustCompile(`(?:\r?\n)?<image>(?:\r?\n)?`)

var llavaRoles = map[string]chat.Role{
	"system": chat.System,
	"human":  chat.User, "user": chat.User,
	"gpt": chat.Assistant, "assistant": chat.Assistant,
}

type llavaRecord struct {
	ID     id         `json:"id"`
	Image  imageNames `json:"image"`
	Images imageNames `json:"images"`
	Turns  []struct {
		From  string `json:"from"`
		Value string `json:"value"`
	} `json:"conversations"`
}

// imageNames is one file name or a list of them.
type imageNames []string

func (n *imageNames) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return json.Unmarshal(data, (*[]string)(n))
	}
	var name string
	err := json.Unmarshal(data, &name)
	if name != "" {
		*n = imageNames{name}
	}
	return err
}

// readLLaVA reads conversations from a JSON array or from JSON Lines.
func readLLaVA(in *input, visit func(Conversation) error) error {
	return in.records(in.Path, func(origin Origin, data []byte) error {
		conversation, problem := parseLLaVA(origin, data)
		if in.reject(problem) {
			return nil
		}
		for i := range conversation.Images {
			conversation.Images[i].Root = in.Images
		}
		return visit(conversation)
	})
}

func parseLLaVA(origin Origin, data []byte) (Conversation, *Problem) {
	var record llavaRecord
	if err := unmarshal(data, &record); err != nil {
		return Conversation{}, origin.Reject(Malformed, "%s", describe(err))
	}
	if record.ID != "" {
		origin.Record += " (id " + string(record.ID) + ")"
	}
	conversation := Conversation{Origin: origin, ID: string(record.ID)}
	for _, name := range append(record.Image, record.Images...) {
		conversation.Images = append(conversation.Images, ImageFile{Name: name})
	}
	for i, turn := range record.Turns {
		role, known := llavaRoles[strings.ToLower(strings.TrimSpace(turn.From))]
		if !known {
			return Conversation{}, origin.Reject(BadTurns, "turn %d is from %q, not human, gpt or system", i+1, turn.From)
		}
		if strings.TrimSpace(turn.Value) == "" {
			return Conversation{}, origin.Reject(EmptyMessage, "turn %d, from %s, has no text", i+1, turn.From)
		}
		conversation.Messages = append(conversation.Messages, llavaMessage(role, turn.Value))
	}
	return conversation, conversation.check()
}

// llavaMessage turns the markers of a user's turn into image parts. As in LLaVA's trainer,
// a single image goes first wherever its marker was.
func llavaMessage(role chat.Role, text string) chat.Message {
	pieces := imageMarker.Split(text, -1)
	if role != chat.User || len(pieces) == 1 {
		return chat.Message{Role: role, Content: []chat.Part{{Type: chat.TextPart, Text: text}}}
	}
	if len(pieces) == 2 {
		before, after := strings.TrimSpace(pieces[0]), strings.TrimSpace(pieces[1])
		pieces = []string{"", strings.TrimSpace(before + " " + after)}
	}
	message := chat.Message{Role: role}
	for i, piece := range pieces {
		if i > 0 {
			message.Content = append(message.Content, chat.Part{Type: chat.ImagePart})
		}
		if piece != "" {
			message.Content = append(message.Content, chat.Part{Type: chat.TextPart, Text: piece})
		}
	}
	return message
}

// check requires a marker for each image and an answer for each question, after an optional system turn.
func (c Conversation) check() *Problem {
	first := 0
	if len(c.Messages) > 0 && c.Messages[0].Role == chat.System {
		first = 1
	}
	turns := c.Messages[first:]
	for i, message := range turns {
		if want := [...]chat.Role{chat.User, chat.Assistant}[i%2]; message.Role != want {
			return c.Reject(BadTurns, "turn %d is the %s's, but should be the %s's", first+i+1, message.Role, want)
		}
	}
	if len(turns) == 0 {
		return c.Reject(BadTurns, `"conversations" is missing or has no question`)
	}
	if len(turns)%2 == 1 {
		return c.Reject(BadTurns, "the last question has no answer")
	}
	if markers := chat.CountImages(c.Messages); markers != len(c.Images) {
		return c.Reject(MarkerMismatch, "%d image(s) but %d <image> marker(s)", len(c.Images), markers)
	}
	return nil
}
