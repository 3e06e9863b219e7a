// Package protocol writes and parses the text that FAST's stages exchange.
//
// Each writer sits beside its parser, so training targets and inference cannot drift apart.
package protocol

import (
	"regexp"
	"slices"
	"strings"
)

// RefusalOpening starts every refusal. A reply that holds it, in any letter case, asks for System 2.
const RefusalOpening = "Sorry, I can not answer"

// RefusalRest follows the opening, up to the names of the objects.
const RefusalRest = " the question. Some visual information about the following objects is missing or unclear:"

const (
	refusalPreamble = RefusalOpening + RefusalRest + " "
	likelyPlace     = " most likely to appear"
)

var (
	trigger = regexp.MustCompile("(?i)" + regexp.QuoteMeta(RefusalOpening))
	// The list of objects follows a colon, and ends with its sentence or its line.
	objectList = regexp.MustCompile(`:\s*([^\n]*?)(?:\.\s|\.$|\n|$)`)
)

// Refusal is the switch adapter's reply when one look at the image is not enough.
type Refusal struct {
	Missing []string // names of the objects that are absent or too small; they hold no commas
	Clues   []string // sentences that say where to look
}

// String returns the refusal as the adapter is trained to write it: the objects, then a clue a line.
func (r Refusal) String() string {
	objects := refusalPreamble + strings.Join(r.Missing, ", ") + "."
	return strings.Join(append([]string{objects}, r.Clues...), "\n")
}

// ParseRefusal reads a reply, and reports whether it is a refusal.
// A refusal may lack clues, and one that was cut short may lack objects too.
func ParseRefusal(reply string) (Refusal, bool) {
	opening := trigger.FindStringIndex(reply)
	if opening == nil {
		return Refusal{}, false
	}
	rest := reply[opening[1]:]
	list := objectList.FindStringSubmatchIndex(rest)
	if list == nil {
		return Refusal{}, true
	}
	return Refusal{
		Missing: distinctItems(rest[list[2]:list[3]], ","),
		Clues:   distinctItems(rest[list[1]:], "\n"),
	}, true
}

// distinctItems splits text, and drops blank items and the repeats that small models write.
func distinctItems(text, separator string) []string {
	var items []string
	for item := range strings.SplitSeq(text, separator) {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// Clue returns the sentence that says where to look for an object, such as
// "The mouse is most likely to appear next to the keyboard."
func Clue(object string, plural bool, relation, anchor string) string {
	return ClueAt(object, plural, relation+" the "+anchor)
}

// ClueAt is [Clue] for a place in any words, such as "on the desk, by the keyboard".
func ClueAt(object string, plural bool, place string) string {
	verb := "is"
	if plural {
		verb = "are"
	}
	return "The " + object + " " + verb + likelyPlace + " " + place + "."
}

// ClueFor returns the clue about one of the missing objects, or "".
func (r Refusal) ClueFor(object string) string {
	for _, clue := range r.Clues {
		for _, verb := range []string{" is ", " are "} {
			if strings.HasPrefix(strings.ToLower(clue), strings.ToLower("The "+object+verb)) {
				return clue
			}
		}
	}
	if len(r.Missing) == 1 { // whatever its wording
		return strings.Join(r.Clues, " ")
	}
	return ""
}

// GuessRefusal returns what is likely to follow the start of a refusal.
func GuessRefusal(reply string) string {
	refusal, _ := ParseRefusal(reply)
	switch written := len(refusal.Clues); {
	case strings.HasSuffix(reply, " is"), strings.HasSuffix(reply, " are"):
		return likelyPlace
	case strings.HasSuffix(reply, ".") && written < len(refusal.Missing):
		return "\nThe " + refusal.Missing[written] + " is" + likelyPlace
	}
	return ""
}
