package protocol

import (
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
)

// closeUpMargin is the share of a box's size that its close-up adds on each side: 1.2 times in all.
const closeUpMargin = 0.1

// A Finding is one link in a chain of evidence: an instance that was found, an object that is
// absent, or one that was only named.
type Finding struct {
	Name    string
	Box     *geom.Box
	Mask    *mask.Mask // dims the close-up's background
	BoxOnly bool       // with no close-up
	Absent  bool
	Clue    string // shown where there was no search
}

// AskWithEvidence returns the prompt of equation 7. Each of its image parts stands for the same
// source image, whose bounds are whole: once entire, and then once for each close-up.
func AskWithEvidence(question string, whole geom.Box, findings []Finding) chat.Message {
	parts := []chat.Part{{Type: chat.ImagePart}}
	lead := "Additional visual information to focus on: "
	for _, f := range findings {
		switch {
		case f.BoxOnly:
			parts = append(parts, text(lead, f.Name, " at location "), boxPart(*f.Box, whole))
		case f.Box != nil:
			closeUp := f.Box.Grow(closeUpMargin*f.Box.Width(), closeUpMargin*f.Box.Height()).Intersect(whole)
			parts = append(parts, text(lead, f.Name, " "), chat.Part{Type: chat.ImagePart, Object: true, Box: &closeUp, Mask: f.Mask},
				text(" at location "), boxPart(*f.Box, whole))
		case f.Absent:
			parts = append(parts, text(lead, f.Name, " is not there"))
		case f.Clue != "":
			parts = append(parts, text(lead, strings.TrimSuffix(f.Clue, ".")))
		default:
			parts = append(parts, text(lead, f.Name))
		}
		lead = "; "
	}
	if len(findings) > 0 {
		question = ".\n" + question
	}
	return chat.Message{Role: chat.User, Content: joinText(append(parts, text(question)))}
}

// NotThere returns the answer to a question about objects that are absent.
func NotThere(names ...string) string {
	return "There is no " + strings.Join(names, " and no ") + " in the image."
}
