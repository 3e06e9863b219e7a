package source

import (
	"strings"

	"github.com/fovea-vlm/fovea/chat"
)

// readAsQueries reads conversations for the builders: each question about a single image becomes a query.
func readAsQueries(in *input) (images []Image, err error) {
	err = conversationReaders[in.Format](in, func(c Conversation) error {
		if len(c.Images) != 1 {
			return nil
		}
		image := Image{Origin: c.Origin, ImageFile: c.Images[0]}
		for i, message := range c.Messages {
			if question := strings.TrimSpace(message.Text()); message.Role == chat.User && question != "" {
				image.Queries = append(image.Queries, Query{Origin: c.Origin, Text: question, Answer: c.Messages[i+1].Text()})
			}
		}
		images = append(images, image)
		return nil
	})
	return images, err
}
