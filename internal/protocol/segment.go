package protocol

import (
	"regexp"
	"strings"
	"unicode"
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

var article = regexp.MustCompile(`(?i)^(?:the|an?|this|these|some|his|her|its|their)\s+`)

// Bare returns a phrase as it reads after "the".
func Bare(phrase string) string {
	return LowerFirst(article.ReplaceAllString(strings.TrimRight(strings.TrimSpace(phrase), ".?! "), ""))
}

// LowerFirst makes a phrase fit within a sentence, unless it starts with an abbreviation.
func LowerFirst(phrase string) string {
	if len(phrase) < 2 || phrase[0] > unicode.MaxASCII || unicode.IsUpper(rune(phrase[1])) {
		return phrase
	}
	return strings.ToLower(phrase[:1]) + phrase[1:]
}

// AskForMasks returns a question whose answer is to be given as masks.
func AskForMasks(question string) string {
	if _, asks := ParseSegmentRequest(question); asks {
		return question
	}
	return strings.TrimSpace(question) + " Please output a segmentation mask."
}

var (
	segmentOrder = regexp.MustCompile(`(?is)^\s*(?:(?:can|could|would|will) you )?(?:please,? )?segment (?:out )?` +
		`(.+?)(?: (?:in|from) (?:this|the) (?:image|picture|photo))?(?:,? please)?[\s.?!]*$`)
	maskOrder = regexp.MustCompile(`(?i)\s*\b(?:please )?(?:output|(?:respond|answer|reply) with) (?:an? |the |its )?segmentation masks?[\s.!]*$`)
	// Geometry problems start with the same word: "Segment AB is 5 cm long."
	lineSegment = regexp.MustCompile(`^\s*[Ss]egment [A-Z]{2}\b.*[a-z]`)
)

// ParseSegmentRequest reports whether a question asks for a mask. If it does, it also returns a
// plain question about the same object, such as the switch adapter is trained on.
func ParseSegmentRequest(question string) (plain string, ok bool) {
	plain = strings.TrimSpace(maskOrder.ReplaceAllString(question, ""))
	if match := segmentOrder.FindStringSubmatch(plain); match != nil && !lineSegment.MatchString(plain) {
		return "Can you see " + match[1] + " in this picture?", true
	}
	return plain, plain != "" && maskOrder.MatchString(question)
}
