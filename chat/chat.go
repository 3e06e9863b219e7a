// Package chat holds the conversation types that datasets, training and inference share.
//
// A message is a list of typed parts, so text that happens to spell an image marker or a
// control token stays text.
package chat

import "strings"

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

// CountImages returns the number of image parts in a conversation.
func CountImages(messages []Message) int {
	count := 0
	for _, message := range messages {
		for _, part := range message.Content {
			if part.Type == ImagePart {
				count++
			}
		}
	}
	return count
}
