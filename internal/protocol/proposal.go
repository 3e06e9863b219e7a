package protocol

import (
	"cmp"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// A Search is the hunt for one missing object. Its name and its clue may each be unknown.
type Search struct {
	Question, Object, Clue string
}

// Name returns what prompts call the object.
func (s Search) Name() string { return cmp.Or(s.Object, "object") }

func (s Search) purpose() string { return "To answer the question: " + s.Question + ", " }

func (s Search) basis() string {
	return " based on " + cmp.Or(strings.TrimSuffix(s.Clue, "."), "the "+s.Name()) + "?"
}

// AskRegion returns the prompt of equation 4, which shows the whole image.
func (s Search) AskRegion() chat.Message {
	return chat.Ask(1, s.purpose()+"where is the region of interest in the image"+s.basis())
}

// AskBoxes returns the prompt of equation 5, which shows only the region.
func (s Search) AskBoxes(region geom.Box) chat.Message {
	return showRegion(region, text(s.purpose(), "where is each ", s.Name(), s.basis()))
}

// AskMask returns the prompt of equation 6, which shows only the region.
func (s Search) AskMask(region, box geom.Box) chat.Message {
	return showRegion(region, text(s.purpose(), "segment the ", s.Name(), " at "), boxPart(box, region), text("."))
}

func showRegion(region geom.Box, parts ...chat.Part) chat.Message {
	return chat.Message{Role: chat.User, Content: append([]chat.Part{{Type: chat.ImagePart, Box: &region}}, parts...)}
}
