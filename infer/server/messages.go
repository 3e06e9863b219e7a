package server

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
)

const (
	mostImages = 16
	// mostText is in bytes, and is more than any model's context holds. It spares the tokenizer the rest of a large body.
	mostText = 1 << 20
)

type message struct {
	Role    string  `json:"role"`
	Content content `json:"content"`
}

type part struct {
	Type     string   `json:"type"`
	Text     *string  `json:"text"`
	ImageURL imageURL `json:"image_url"`
}

// A reference is an image's URL, and the field that holds it.
type reference struct{ param, url string }

var roles = map[string]chat.Role{"system": chat.System, "developer": chat.System, "user": chat.User, "assistant": chat.Assistant}

// conversation returns the request's turns and images, in the form that chat templates take: system messages
// become one, which comes first, and an empty answer, such as a stop text can leave, is left out.
func (c chatRequest) conversation() (turns []chat.Message, images []reference, err error) {
	var system []chat.Part
	text := 0
	for i, m := range c.Messages {
		role, known := roles[strings.ToLower(m.Role)]
		if !known {
			return nil, nil, invalid(fmt.Sprintf("messages[%d].role", i), "it is %.40q, and must be system, developer, user or assistant", m.Role)
		}
		if len(m.Content) == 0 {
			return nil, nil, invalid(fmt.Sprintf("messages[%d].content", i), "it is missing")
		}
		var parts []chat.Part
		for j, p := range m.Content {
			switch param := func() string { return fmt.Sprintf("messages[%d].content[%d]", i, j) }; strings.ToLower(p.Type) {
			case "text":
				if p.Text == nil {
					return nil, nil, invalid(param()+".text", "it is missing")
				}
				parts, text = append(parts, chat.Part{Type: chat.TextPart, Text: *p.Text}), text+len(*p.Text)+1
			case "image_url":
				if role != chat.User {
					return nil, nil, invalid(param(), "only the user's messages may have images")
				}
				parts, images = append(parts, chat.Part{Type: chat.ImagePart}), append(images, reference{param() + ".image_url", p.ImageURL.URL})
			default:
				return nil, nil, invalid(param()+".type", "it is %.40q, and must be text or image_url", p.Type)
			}
		}
		if turn := (chat.Message{Role: role, Content: parts}); role == chat.System {
			system = append(append(system, chat.Part{Type: chat.TextPart, Text: "\n"}), parts...)
		} else if role == chat.User || strings.TrimSpace(turn.Text()) != "" {
			turns = append(turns, turn)
		}
	}
	if system != nil {
		turns = slices.Insert(turns, 0, chat.Message{Role: chat.System, Content: system[1:]})
	}
	switch {
	case len(turns) == 0 || turns[len(turns)-1].Role != chat.User:
		err = invalid("messages", "they must end with one from the user")
	case len(images) > mostImages:
		err = invalid("messages", "they have %d images, and the limit is %d", len(images), mostImages)
	case text > mostText:
		err = fmt.Errorf("%w: it has %d bytes of text, and the limit is %d", infer.ErrTooLong, text, mostText)
	}
	return turns, images, err
}
