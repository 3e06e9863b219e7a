package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
)

// imageMarker matches the place of an image, with the line breaks that set it apart.
var imageMarker = regexp.MustCompile(`(?:\r?\n)?<image>(?:\r?\n)?`)

var speakers = map[string]chat.Role{
	"system": chat.System,
	"human":  chat.User, "user": chat.User,
	"gpt": chat.Assistant, "assistant": chat.Assistant,
}

// A draft is a conversation as its format has it. Every format's rules are those of [draft.finish].
type draft struct {
	Origin
	id     id
	images []shownImage
	turns  []draftTurn
	// markersOptional puts the images before the first question, if none has a place.
	markersOptional bool
}

type shownImage struct {
	name    string
	content []byte
}

type draftTurn struct {
	speaker string
	parts   []chat.Part
	literal bool // a marker in its text is only text
}

func newDraft(origin Origin, name id) *draft { return &draft{Origin: origin.withID(name), id: name} }

func (d *draft) say(speaker, text string) {
	d.turns = append(d.turns, draftTurn{speaker: speaker, parts: []chat.Part{{Type: chat.TextPart, Text: text}}})
}

// finish gives each turn its role and each image its place, and checks the result.
func (d *draft) finish() (Conversation, *Problem) {
	c := Conversation{Origin: d.Origin, ID: string(d.id)}
	embeds := slices.ContainsFunc(d.images, func(image shownImage) bool { return len(image.content) > 0 })
	for _, image := range d.images {
		c.Images = append(c.Images, ImageFile{Name: image.name})
		if embeds {
			c.Embedded = append(c.Embedded, image.content)
		}
	}
	for i, turn := range d.turns {
		role, known := speakers[strings.ToLower(strings.TrimSpace(turn.speaker))]
		message := chat.Message{Role: role, Content: turn.parts}
		switch shows := slices.ContainsFunc(turn.parts, isImage); {
		case !known:
			return Conversation{}, d.Reject(BadTurns, "turn %d is from %q, not human, gpt or system", i+1, turn.speaker)
		case shows && role != chat.User:
			return Conversation{}, d.Reject(BadTurns, "turn %d, from %s, shows an image, which only the user can", i+1, turn.speaker)
		case !shows && strings.TrimSpace(message.Text()) == "":
			return Conversation{}, d.Reject(EmptyMessage, "turn %d, from %s, has no text", i+1, turn.speaker)
		case role == chat.User && !turn.literal:
			message.Content = nil
			for _, part := range turn.parts {
				message.Content = append(message.Content, splitAtMarkers(part)...)
			}
		}
		c.Messages = append(c.Messages, message)
	}
	first := slices.IndexFunc(c.Messages, func(message chat.Message) bool { return message.Role == chat.User })
	if d.markersOptional && first >= 0 && chat.CountImages(c.Messages) == 0 {
		places := slices.Repeat([]chat.Part{{Type: chat.ImagePart}}, len(c.Images))
		c.Messages[first].Content = append(places, c.Messages[first].Content...)
	}
	return c, c.check()
}

func isImage(part chat.Part) bool { return part.Type == chat.ImagePart }

// splitAtMarkers turns the markers in a part's text into image parts. As in LLaVA's trainer,
// a single image goes first wherever its marker was.
func splitAtMarkers(part chat.Part) (parts []chat.Part) {
	pieces := imageMarker.Split(part.Text, -1)
	if len(pieces) == 1 {
		return []chat.Part{part}
	}
	if len(pieces) == 2 {
		before, after := strings.TrimSpace(pieces[0]), strings.TrimSpace(pieces[1])
		pieces = []string{"", strings.TrimSpace(before + " " + after)}
	}
	for i, piece := range pieces {
		if i > 0 {
			parts = append(parts, chat.Part{Type: chat.ImagePart})
		}
		if piece != "" {
			parts = append(parts, chat.Part{Type: chat.TextPart, Text: piece})
		}
	}
	return parts
}

// check requires a marker for each image and an answer for each question, after an optional system turn.
func (c Conversation) check() *Problem {
	if len(c.Messages) == 0 {
		return c.Reject(BadTurns, `"conversations" is missing or has no question`)
	}
	if err := chat.CheckTurns(c.Messages); err != nil {
		return c.Reject(BadTurns, "%v", err)
	}
	if markers := chat.CountImages(c.Messages); markers != len(c.Images) {
		return c.Reject(MarkerMismatch, "%d image(s) but %d <image> marker(s)", len(c.Images), markers)
	}
	return nil
}

// parsing returns the visitor of a file's records, which lists the bad conversations and passes on the others.
func (in *input) parsing(parse func(Origin, []byte) (Conversation, *Problem), visit func(Conversation) error) func(Origin, []byte) error {
	return func(origin Origin, data []byte) error {
		conversation, problem := parse(origin, data)
		if in.reject(problem) {
			return nil
		}
		for i := range conversation.Images {
			conversation.Images[i].Root = in.Images
		}
		return visit(conversation)
	}
}

// readAsQueries reads conversations for the builders: each question about a single image becomes a query.
func readAsQueries(in *input) (images []Image, err error) {
	err = conversationReaders[in.Format](in, func(c Conversation) error {
		if c.Embedded != nil {
			return fmt.Errorf("%s holds its images, but the builders need image files; only import takes such a source", c.Record)
		}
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
