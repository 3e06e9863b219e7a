package server

import (
	"fmt"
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
	Text     string   `json:"text"`
	ImageURL imageURL `json:"image_url"`
}

// A reference is an image's URL, and the field that holds it.
type reference struct{ param, url string }

var roles = map[string]chat.Role{"system": chat.System, "developer": chat.System, "user": chat.User, "assistant": chat.Assistant}

// conversation returns the request's turns and images. System messages that follow each other become one.
func (c chatRequest) conversation() (turns []chat.Message, images []reference, err error) {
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
				parts, text = append(parts, chat.Part{Type: chat.TextPart, Text: p.Text}), text+len(p.Text)+1
			case "image_url":
				parts, images = append(parts, chat.Part{Type: chat.ImagePart}), append(images, reference{param() + ".image_url", p.ImageURL.URL})
			default:
				return nil, nil, invalid(param()+".type", "it is %.40q, and must be text or image_url", p.Type)
			}
		}
		if role == chat.System && len(turns) == 1 && turns[0].Role == chat.System {
			turns[0].Content = append(append(turns[0].Content, chat.Part{Type: chat.TextPart, Text: "\n"}), parts...)
		} else {
			turns = append(turns, chat.Message{Role: role, Content: parts})
		}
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
