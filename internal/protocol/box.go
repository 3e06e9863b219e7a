package protocol

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// NoBox is the proposal adapter's reply when the region does not hold the object.
const NoBox = "none"

// BoxTokens is room for one box in a reply, at a token a character.
const BoxTokens = 36

const boxSeparator = "; "

var (
	boxText    = regexp.MustCompile(`\[` + strings.Repeat(`\s*(\d*\.?\d+)\s*,`, 3) + `\s*(\d*\.?\d+)\s*\]`)
	noBox      = regexp.MustCompile(`(?i)^\W*` + NoBox + `\b`)
	lastNumber = regexp.MustCompile(`\[((?:\d\.\d{3}, ){0,3})\d\.(\d{1,3})$`)
)

// spell writes a box as shares of a frame: left, right, top, bottom.
func spell(box, frame geom.Box) string {
	b := box.In(frame)
	share := func(value float64) float64 { return min(max(value, 0), 1) }
	return fmt.Sprintf("[%.3f, %.3f, %.3f, %.3f]", share(b.X0), share(b.X1), share(b.Y0), share(b.Y1))
}

// boxPart spells a box for a model that sees just the view, with no padding. [Reframe] serves the others.
func boxPart(box, view geom.Box) chat.Part {
	return chat.Part{Type: chat.TextPart, Text: spell(box, view), Box: &box}
}

func text(pieces ...string) chat.Part {
	return chat.Part{Type: chat.TextPart, Text: strings.Join(pieces, "")}
}

// joinText makes one part of each run of plain text, so that no template puts spaces in it.
func joinText(parts []chat.Part) (joined []chat.Part) {
	plain := func(part chat.Part) bool { return part.Type == chat.TextPart && part.Box == nil }
	for _, part := range parts {
		if last := len(joined) - 1; last >= 0 && plain(joined[last]) && plain(part) {
			joined[last].Text += part.Text
		} else {
			joined = append(joined, part)
		}
	}
	return joined
}

// Reframe spells a conversation's boxes for a model whose picture of the first image covers frame.
func Reframe(messages []chat.Message, frame geom.Box) []chat.Message {
	messages = slices.Clone(messages)
	for i, message := range messages {
		if !slices.ContainsFunc(message.Content, func(part chat.Part) bool { return part.Box != nil }) {
			continue
		}
		parts := slices.Clone(message.Content)
		for j, part := range parts {
			if part.Type == chat.TextPart && part.Box != nil {
				parts[j] = text(spell(*part.Box, frame))
			}
		}
		messages[i].Content = joinText(parts)
	}
	return messages
}

// ReplyBoxes returns the proposal adapter's reply: some boxes in a view, or [NoBox].
func ReplyBoxes(view geom.Box, boxes ...geom.Box) chat.Message {
	if len(boxes) == 0 {
		return chat.Reply(NoBox)
	}
	reply := chat.Message{Role: chat.Assistant}
	for i, box := range boxes {
		if i > 0 {
			reply.Content = append(reply.Content, text(boxSeparator))
		}
		reply.Content = append(reply.Content, boxPart(box, view))
	}
	return reply
}

// ParseBoxes reads the proposal adapter's reply about a view, in a picture that covers frame. Boxes
// come back in source pixels, cut to the view, without repeats and without those that have no area.
// It reports whether the reply was understood, as [NoBox] is.
func ParseBoxes(reply string, frame, view geom.Box) (boxes []geom.Box, understood bool) {
	for _, match := range boxText.FindAllStringSubmatch(reply, -1) {
		var sides [4]float64
		for i := range sides {
			sides[i], _ = strconv.ParseFloat(match[i+1], 64)
		}
		box := geom.Box{X0: sides[0], X1: sides[1], Y0: sides[2], Y1: sides[3]}.OutOf(frame).Intersect(view)
		if slices.Max(sides[:]) <= 1 && box.Area() > 0 && !slices.Contains(boxes, box) {
			boxes = append(boxes, box)
		}
	}
	return boxes, len(boxes) > 0 || noBox.MatchString(reply)
}

// GuessBoxes returns what is likely to follow the start of a list of boxes.
func GuessBoxes(reply string) string {
	if reply == "" || strings.HasSuffix(reply, ";") {
		return strings.Repeat(" ", min(len(reply), 1)) + "[0."
	}
	match := lastNumber.FindStringSubmatch(reply)
	if match == nil {
		return ""
	}
	zeros := strings.Repeat("0", 3-len(match[2])) // regions lie on a grid
	if strings.Count(match[1], ",") == 3 {
		return zeros + "]"
	}
	return zeros + ", 0."
}
