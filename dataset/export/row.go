package export

import (
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const imageMarker = "<image>"

// A record is LLaVA's, with SEAL's additions. Both loaders ask whether a key exists, and not for its value.
type record struct {
	ID            string     `json:"id"`
	Image         string     `json:"image,omitzero"`
	Conversations []turn     `json:"conversations"`
	Search        bool       `json:"search,omitzero"`
	Targets       []instance `json:"target_instances,omitzero"`
}

type turn struct {
	From  string `json:"from"`
	Value string `json:"value"`
}

// A row is an example on its way to a record.
type row struct {
	dataset.Example
	record  record
	changes []Reason
}

func (r *row) change(reason Reason) {
	if !slices.Contains(r.changes, reason) {
		r.changes = append(r.changes, reason)
	}
}

func (r *row) spells(marker string) bool {
	return slices.ContainsFunc(r.Messages, func(message chat.Message) bool { return strings.Contains(message.Text(), marker) })
}

func toLLaVA(r *row) Reason {
	if parts := chat.ImageParts(r.Messages); len(parts) == 0 || parts[0].Object { // there is nothing else to show
		return ""
	}
	for i := range r.Messages {
		for dropped := true; dropped; {
			if r.Messages[i], dropped = protocol.DropCloseUp(r.Messages[i]); dropped {
				r.change(CloseUpsDropped)
			}
		}
	}
	return ""
}

// obstacle returns what keeps a row with no close-ups out of both formats, if anything does.
func (r *row) obstacle() Reason {
	switch {
	case slices.ContainsFunc(r.Objects, func(object dataset.Object) bool { return object.Mask != nil }):
		return Masks
	case chat.CountImages(r.Messages) > 1:
		return SeveralImages
	case r.Messages[0].Role == chat.System:
		return SystemTurn
	case r.spells(imageMarker):
		return MarkerInText
	case len(r.Messages)%2 == 1:
		return OddTurns
	}
	for pair := range slices.Chunk(r.Messages, 2) {
		if pair[0].Role != chat.User || pair[1].Role != chat.Assistant {
			return OddTurns
		}
	}
	return ""
}

// fill completes the record, with boxes spelled for the square that the loaders pad an image to.
func (r *row) fill(images *imageStore) error {
	r.record.ID = r.ID
	for _, part := range chat.ImageParts(r.Messages) {
		name, view, err := images.name(r.Images[0], part)
		if err != nil {
			return err
		}
		r.record.Image, r.Messages = name, protocol.Reframe(r.Messages, picture.Preprocessor{Pad: true}.Frame(view))
	}
	for i, message := range r.Messages {
		text := message.Text()
		if place := slices.IndexFunc(message.Content, func(part chat.Part) bool { return part.Type == chat.ImagePart }); place >= 0 {
			text = imageMarker + "\n" + text
			if place > 0 { // as the loaders would
				r.change(ImageMoved)
			}
		}
		r.record.Conversations = append(r.record.Conversations, turn{From: [...]string{"human", "gpt"}[i%2], Value: text})
	}
	return nil
}
