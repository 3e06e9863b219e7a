package dataset

import (
	"cmp"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A topic is something to ask about an object, or about a pair of them.
//
// Its sentences are templates. {x} is the subject's name, {a x} has its article, {one x} and {xs}
// are the forms for counting, and {is} is its verb. {y} is the name of the other object.
type topic struct {
	pair     bool
	yesOrNo  bool
	ofPlace  bool // in the image
	wordings []string
	// answer returns the answer's template, or "" when the annotations do not settle it.
	answer func(v *view, subject, other string) string
}

var topics = []*topic{
	{yesOrNo: true, answer: answerExistence, wordings: []string{
		"Is there {a x} in the image?",
		"Can you see {a x} in this picture?",
		"Does the image show {a x}?",
		"Is {a x} visible here?",
	}},
	{answer: answerCount, wordings: []string{
		"How many {xs} are there?",
		"How many {xs} can you see in the image?",
		"What is the number of {xs} in this picture?",
		"Count the {xs} in the image.",
	}},
	{ofPlace: true, answer: horizontal.answerPosition, wordings: []string{
		"{is} the {x} on the left or the right side of the image?",
		"On which side of the picture {is} the {x}?",
		"Which half of the image {is} the {x} in, right or left?",
	}},
	{ofPlace: true, answer: vertical.answerPosition, wordings: []string{
		"{is} the {x} at the top or the bottom of the image?",
		"{is} the {x} nearer the bottom or the top of the picture?",
		"Which half of the image {is} the {x} in, top or bottom?",
	}},
	{pair: true, answer: horizontal.answerRelation, wordings: []string{
		"{is} the {x} to the left or to the right of the {y}?",
		"On which side of the {y} {is} the {x}?",
		"Compared with the {y}, {is} the {x} further right or further left?",
	}},
	{pair: true, answer: vertical.answerRelation, wordings: []string{
		"{is} the {x} above or below the {y}?",
		"{is} the {x} higher or lower in the image than the {y}?",
		"Compared with the {y}, {is} the {x} lower down or higher up?",
	}},
}

// partners returns the classes that may be the other object in a question on the topic.
func (t *topic) partners(classes []string) []string {
	if t.pair {
		return classes
	}
	return []string{""}
}

// A question can be put to any image: one may answer it, and another refuse it.
type question struct {
	topic          *topic
	wording        int
	subject, other string // classes; other is empty unless the topic is a pair
	described      bool   // the subject is named by its use
}

// classes returns the classes that the question names.
func (q question) classes() []string {
	if q.topic.pair {
		return []string{q.subject, q.other}
	}
	return []string{q.subject}
}

// answer returns the template of the view's answer, or "".
func (q question) answer(v *view) string { return q.topic.answer(v, q.subject, q.other) }

// refusal returns why the view cannot answer, or "" if that is unclear. Each class must be either
// plainly visible or missing, and the missing ones must be missing for the same reason.
func (q question) refusal(v *view) Kind {
	var reason Kind
	for _, class := range q.classes() {
		switch kind := v.kind(class); {
		case kind == Positive:
		case kind == "" || (reason != "" && kind != reason):
			return ""
		default:
			reason = kind
		}
	}
	return reason
}

// kind returns the kind of row that the question makes, given that the view answers or refuses it.
func (q question) kind(v *view) Kind {
	if q.described {
		return Indirect
	}
	return cmp.Or(q.refusal(v), Positive)
}

// about returns the classes that the row is about. For a refusal, those are the missing ones.
func (q question) about(v *view) []string {
	if q.described {
		return []string{q.subject}
	}
	kind := q.kind(v)
	return slices.DeleteFunc(q.classes(), func(class string) bool { return v.kind(class) != kind })
}

func (q question) objects(v *view) []Object {
	var objects []Object
	for _, class := range q.about(v) {
		objects = append(objects, v.objects(class)...)
	}
	return objects
}

// word gives a question a random wording among those that suit the caller.
func word(rng *rand.Rand, q question, suits func(question) bool) (question, bool) {
	for _, q.wording = range rng.Perm(len(q.topic.wordings)) {
		if suits(q) {
			return q, true
		}
	}
	return question{}, false
}

func answerExistence(v *view, subject, _ string) string {
	switch {
	case v.kind(subject) != Positive:
		return ""
	case len(v.find(subject).plain) > 1:
		return "Yes, there are {xs} in the image."
	}
	return "Yes, there is {a x} in the image."
}

// countWords ends where annotators begin to miss instances.
var countWords = []string{1: "one", "two", "three", "four", "five", "six"}

func answerCount(v *view, subject, _ string) string {
	switch count := v.count(subject); {
	case count == 0 || count >= len(countWords):
		return ""
	case count == 1:
		return "There is one {one x}."
	default:
		return "There are " + countWords[count] + " {xs}."
	}
}

// Margins, as shares of the image's width or height.
const (
	positionMargin = 0.15 // from the middle of the image to the middle of a box
	relationMargin = 0.10 // between the middles of two boxes, which must not overlap either
)

// An axis is a direction in the image, with the words for its two ends.
type axis struct {
	span          func(v *view, b Box) (start, end float64) // from 0 to 1
	near, far     string                                    // for a position
	before, after string                                    // for a relation
}

var (
	horizontal = axis{
		span: func(v *view, b Box) (float64, float64) { return b.X0 / v.width, b.X1 / v.width },
		near: "on the left", far: "on the right", before: "to the left of", after: "to the right of",
	}
	vertical = axis{
		span: func(v *view, b Box) (float64, float64) { return b.Y0 / v.height, b.Y1 / v.height },
		near: "at the top", far: "at the bottom", before: "above", after: "below",
	}
)

func (a axis) answerPosition(v *view, subject, _ string) string {
	box, ok := v.sole(subject)
	start, end := a.span(v, box)
	switch middle := (start + end) / 2; {
	case ok && middle <= 0.5-positionMargin:
		return "The {x} {is} " + a.near + "."
	case ok && middle >= 0.5+positionMargin:
		return "The {x} {is} " + a.far + "."
	}
	return ""
}

func (a axis) answerRelation(v *view, subject, other string) string {
	x, soleX := v.sole(subject)
	y, soleY := v.sole(other)
	switch {
	case soleX && soleY && a.precedes(v, x, y):
		return "The {x} {is} " + a.before + " the {y}."
	case soleX && soleY && a.precedes(v, y, x):
		return "The {x} {is} " + a.after + " the {y}."
	}
	return ""
}

func (a axis) precedes(v *view, first, second Box) bool {
	start1, end1 := a.span(v, first)
	start2, end2 := a.span(v, second)
	return end1 <= start2 && (start2+end2)/2-(start1+end1)/2 >= relationMargin
}

var placeholder = regexp.MustCompile(`\{[a-z ]+\}`)

// sentence fills a template.
func sentence(template string, x, y noun) string {
	text := placeholder.ReplaceAllStringFunc(template, func(name string) string {
		switch name {
		case "{a x}":
			return x.indefinite()
		case "{one x}":
			return x.one
		case "{xs}":
			return x.many
		case "{is}":
			return x.be()
		case "{y}":
			return y.name
		}
		return x.name
	})
	return strings.ToUpper(text[:1]) + text[1:]
}
