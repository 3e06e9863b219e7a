package protocol

import (
	"regexp"
	"strings"
)

// SegToken stands for a mask in the seg adapter's answers. Anywhere else it is plain text.
const SegToken = "[SEG]"

// MaskReply is the seg adapter's reply when it has a mask to give.
const MaskReply = "It is " + SegToken + "."

// SegmentRequests are the wordings of a request for a mask on the whole image. Each takes an object's name.
var SegmentRequests = []string{
	"Please segment the %s in this image.",
	"Can you segment the %s in this image?",
	"Segment the %s.",
	"Where is the %s? Please output a segmentation mask.",
}

var (
	segmentOrder = regexp.MustCompile(`(?is)^\s*(?:(?:can|could|would|will) you )?(?:please,? )?segment (?:out )?` +
		`(.+?)(?: (?:in|from) (?:this|the) (?:image|picture|photo))?(?:,? please)?[\s.?!]*$`)
	maskOrder = regexp.MustCompile(`(?i)\s*(?:please )?(?:output|(?:respond|answer|reply) with) (?:an? |the |its )?segmentation masks?[\s.!]*$`)
)

// ParseSegmentRequest reports whether a question asks for a mask. If it does, it also returns a
// plain question about the same object, such as the switch adapter is trained on.
func ParseSegmentRequest(question string) (plain string, ok bool) {
	if match := segmentOrder.FindStringSubmatch(question); match != nil {
		return "Can you see " + match[1] + " in this picture?", true
	}
	plain = strings.TrimSpace(maskOrder.ReplaceAllString(question, ""))
	return plain, plain != "" && maskOrder.MatchString(question)
}
