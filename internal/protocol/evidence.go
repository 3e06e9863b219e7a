package protocol

import (
	"regexp"
	"slices"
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
	Name   string
	Box    *geom.Box
	Mask   *mask.Mask // dims the close-up's background
	Absent bool
	Clue   string // shown where there was no search
}

// AskWithEvidence returns the prompt of equation 7. Each of its image parts stands for the same
// source image, whose bounds are whole: once entire, and then once for each close-up.
func AskWithEvidence(question string, whole geom.Box, findings []Finding) chat.Message {
	parts := []chat.Part{{Type: chat.ImagePart}}
	lead := "Additional visual information to focus on: "
	for _, f := range findings {
		switch {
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

// DropCloseUp returns a turn without its last close-up, for one that is too long. The box stays. It reports whether there was one.
func DropCloseUp(turn chat.Message) (chat.Message, bool) {
	for i, part := range slices.Backward(turn.Content) {
		if part.Object && i > 0 {
			parts := slices.Delete(slices.Clone(turn.Content), i, i+1)
			parts[i-1].Text = strings.TrimSuffix(parts[i-1].Text, " ")
			return chat.Message{Role: turn.Role, Content: joinText(parts)}, true
		}
	}
	return turn, false
}

var notThere = regexp.MustCompile(`(?i)^\W*(no\W+)?there (is|are) no\b`)

// SaysNotThere reports whether a reply starts as [NotThere] does.
func SaysNotThere(reply string) bool { return notThere.MatchString(reply) }

// NotThere returns the answer to a question about objects that are absent.
func NotThere(names ...string) string {
	return "There is no " + strings.Join(names, " and no ") + " in the image."
}
