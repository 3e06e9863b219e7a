package protocol

import (
	"regexp"

	"github.com/fovea-vlm/fovea/chat"
)

// findingName splits the text before a close-up into what leads up to it, and the object's name.
var findingName = regexp.MustCompile(`(?s)^(.*[:;] )(.+) $`)

// MarkFindings reads back a turn from [AskWithEvidence]. It puts a marker in place of each instance's
// name, close-up and location, and returns those instances in order. Any other close-up stays.
func MarkFindings(turn chat.Message, marker string) (chat.Message, []Finding) {
	var parts []chat.Part
	var findings []Finding
	for rest := turn.Content; len(rest) > 0; rest = rest[1:] {
		part := rest[0]
		if len(rest) >= 4 && rest[1].Object && rest[2].Text == " at location " && rest[3].Type == chat.TextPart && rest[3].Box != nil {
			if match := findingName.FindStringSubmatch(part.Text); match != nil {
				findings = append(findings, Finding{Name: match[2], Box: rest[3].Box, Mask: rest[1].Mask})
				part, rest = text(match[1], marker), rest[3:]
			}
		}
		parts = append(parts, part)
	}
	return chat.Message{Role: turn.Role, Content: joinText(parts)}, findings
}
