// Package chat holds the conversation types that datasets, training and inference share.
//
// A message is a list of typed parts, so text that happens to spell an image marker or a
// control token stays text.
package chat

import (
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
)

// Box is a rectangle in the pixels of the upright source image. In JSON it is [x0, y0, x1, y1].
type Box = geom.Box

// Mask is a set of the upright source image's pixels. In JSON it is compressed COCO RLE.
type Mask = mask.Mask

// Role says who wrote a message.
type Role string

// The roles of a conversation.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
)

// PartType says what a part holds.
type PartType string

// The types of part.
const (
	TextPart  PartType = "text"
	ImagePart PartType = "image"
)

// Part is a piece of text, or the place of the conversation's next image.
type Part struct {
	Type PartType `json:"type"`
	Text string   `json:"text,omitempty"`

	// Box, on an image part, is all that the model sees of the image. On a text part it is the box
	// that Text spells, which is spelled anew for how each model sees the conversation's first image.
	Box *Box `json:"box,omitempty"`
	// Object marks an image part as a close-up of one object. It keeps its place in the text, is
	// never split into tiles, and goes through the adapter's resampler if there is one.
	Object bool `json:"object,omitempty"`
	// Mask, on an image part, dims the pixels outside it.
	Mask *Mask `json:"mask,omitempty"`
}

// Message is one turn of a conversation.
type Message struct {
	Role    Role   `json:"role"`
	Content []Part `json:"content"`
}

// Ask returns a user turn that shows some images and then asks a question.
func Ask(images int, question string) Message {
	content := make([]Part, images, images+1)
	for i := range content {
		content[i].Type = ImagePart
	}
	return Message{Role: User, Content: append(content, Part{Type: TextPart, Text: question})}
}

// Reply returns an assistant turn.
func Reply(answer string) Message {
	return Message{Role: Assistant, Content: []Part{{Type: TextPart, Text: answer}}}
}

// Text joins the message's text parts.
func (m Message) Text() string {
	var text strings.Builder
	for _, part := range m.Content {
		text.WriteString(part.Text)
	}
	return text.String()
}

// ImageParts returns a conversation's image parts, in order.
func ImageParts(messages []Message) []Part {
	var parts []Part
	for _, message := range messages {
		for _, part := range message.Content {
			if part.Type == ImagePart {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// CountImages returns the number of image parts in a conversation.
func CountImages(messages []Message) int { return len(ImageParts(messages)) }
