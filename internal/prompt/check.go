package prompt

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
)

// check reports why a conversation cannot be rendered. Messages and images count from 1.
func (b *Builder) check(messages []chat.Message, images []Grid) error {
	if len(messages) == 0 {
		return errors.New("the conversation has no messages")
	}
	for i, message := range messages {
		if err := checkMessage(message, i == 0); err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	if parts := chat.CountImages(messages); parts != len(images) {
		return fmt.Errorf("the conversation has %d image parts for %d images", parts, len(images))
	}
	for i, grid := range images {
		switch {
		case grid.Rows == 0 && grid.Cols == 0:
		case b.template.Tiling == nil:
			return fmt.Errorf("image %d is split into tiles, which template %s cannot show", i+1, b.template.Name)
		case grid.Rows < 1 || grid.Cols < 1:
			return fmt.Errorf("image %d has a grid of %d by %d tiles", i+1, grid.Rows, grid.Cols)
		}
	}
	return nil
}

func checkMessage(message chat.Message, first bool) error {
	afterCloseUp := false
	for _, part := range message.Content {
		if part.Type != chat.TextPart && part.Type != chat.ImagePart {
			return fmt.Errorf("unknown part type %q", part.Type)
		}
		if part.Type == chat.ImagePart && !part.Object && afterCloseUp {
			return errors.New("a turn's images must come before its close-ups")
		}
		afterCloseUp = afterCloseUp || part.Object
	}
	switch message.Role {
	case chat.User:
		return nil
	case chat.System, chat.Assistant:
	default:
		return fmt.Errorf("unknown role %q", message.Role)
	}
	switch {
	case chat.CountImages([]chat.Message{message}) > 0:
		return fmt.Errorf("an image in a turn of the %s: only the user shows images", message.Role)
	case message.Role == chat.System && !first:
		return errors.New("a system message must come first")
	case message.Role == chat.Assistant && strings.TrimSpace(message.Text()) == "":
		return errors.New("the answer is empty")
	}
	return nil
}
