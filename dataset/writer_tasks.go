package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	questionTask = `Write one question about this photo that involves two to four of the listed objects, and how they relate or are used together. ` +
		`It must be one precise question, and not several joined. Then answer it in a sentence or two, naming each of those objects. ` +
		`Name no object that is not listed, and give no numbers or coordinates.
Reply with JSON only: {"question": "...", "answer": "...", "objects": [the numbers of those objects]}`

	descriptionTask = `Describe object %d, the %q, by what it is for or what it does, without naming it, so that it could be no other object in the photo. ` +
		`Write a short noun phrase in the singular. For a refrigerator it could be "appliance that keeps food cold".
Reply with JSON only: {"description": "..."}`

	clueTask = `Someone is looking for object %d, the %q. Say in a few words where it is, by another, larger listed object. ` +
		`Start with a preposition. For a mouse it could be "on the desk, next to the keyboard".
Reply with JSON only: {"place": "..."}`

	mendTask = "That reply cannot be used: %v. Reply again, with JSON only."
)

// scene tells the writer what the photo shows. Names and captions are quoted, so that they stay text.
func (s *script) scene() string {
	var text strings.Builder
	fmt.Fprintf(&text, "You are writing training data about a photo of %dx%d pixels.\n", s.p.Width, s.p.Height)
	for _, caption := range s.p.Captions {
		fmt.Fprintf(&text, "Caption: %q\n", strings.TrimSpace(caption))
	}
	text.WriteString("Its objects, with their boxes as [left, top, right, bottom]:\n")
	for i, index := range s.listed {
		instance := s.p.Instances[index]
		box := instance.Box
		fmt.Fprintf(&text, "%d. %q at [%.0f, %.0f, %.0f, %.0f]\n", i+1, s.nouns[instance.Class].name, box.X0, box.Y0, box.X1, box.Y1)
	}
	return text.String()
}

// A reply is the JSON that a task asks for. Its check tidies it, and says what is wrong in words that the writer can act on.
type reply interface {
	clear()
	check(s *script) error
}

// parse reads the JSON object in a reply, whatever fence or remark is around it.
func (s *script) parse(text string, into reply) error {
	into.clear()
	start, end := strings.Index(text, "{"), strings.LastIndex(text, "}")
	if start < 0 || end < start || json.Unmarshal([]byte(text[start:end+1]), into, json.MatchCaseInsensitiveNames(true)) != nil {
		return errors.New("it is not one JSON object with the fields that were asked for")
	}
	return into.check(s)
}

// markup matches what a sentence for a reader never holds: brackets, control tokens, coordinates and object numbers.
var markup = regexp.MustCompile(`(?i)[\[\]<>{}\n]|\d{3}|\d\.\d|objects? #?\d|\(\d+\)|\.\.\.`)

// namedIn checks a field's form, and returns the classes that it names, which must all be in the photo.
func (s *script) namedIn(field, text string, mostWords int) ([]string, error) {
	_, refuses := protocol.ParseRefusal(text)
	if count := len(words(text)); count < 2 || count > mostWords || refuses || markup.MatchString(text) {
		return nil, fmt.Errorf("the %s must be 2 to %d plain words, with no brackets, coordinates or object numbers", field, mostWords)
	}
	named := s.lexicon.classesIn(text, s.p.Image)
	for _, class := range named {
		if s.p.find(class) == nil {
			return nil, fmt.Errorf("the %s names %s, and the photo has none", field, s.nouns[class].indefinite())
		}
	}
	return named, nil
}

type questionReply struct {
	Question, Answer string
	Objects          []any
	targets          []int
}

func (r *questionReply) clear() { *r = questionReply{} }

func (r *questionReply) check(s *script) error {
	r.Question, r.Answer = strings.TrimSpace(r.Question), strings.TrimSpace(r.Answer)
	_, questionErr := s.namedIn("question", r.Question, 50)
	named, answerErr := s.namedIn("answer", r.Answer, 80)
	if err := cmp.Or(questionErr, answerErr); err != nil {
		return err
	}
	if strings.Count(r.Question, "?") != 1 || !strings.HasSuffix(r.Question, "?") {
		return errors.New("the question must be a single question, and end with a question mark")
	}
	for _, object := range r.Objects {
		number, err := strconv.Atoi(fmt.Sprint(object))
		if err != nil || number < 1 || number > len(s.listed) {
			return fmt.Errorf("the objects must be numbers from 1 to %d", len(s.listed))
		}
		index := s.listed[number-1]
		if class := s.p.Instances[index].Class; !slices.Contains(named, class) {
			return fmt.Errorf("the answer does not name object %d, the %s", number, s.nouns[class].name)
		}
		if !slices.Contains(r.targets, index) {
			r.targets = append(r.targets, index)
		}
	}
	if len(r.targets) < 2 || len(r.targets) > 4 {
		return errors.New("the question must involve two to four different objects")
	}
	return nil
}

type descriptionReply struct {
	Description string
	class       string
}

func (r *descriptionReply) clear() { r.Description = "" }

func (r *descriptionReply) check(s *script) error {
	r.Description = protocol.Bare(r.Description)
	named, err := s.namedIn("description", r.Description, 16)
	if err == nil && slices.Contains(named, r.class) {
		return fmt.Errorf("the description names the %s", s.nouns[r.class].name)
	}
	if err == nil && strings.Contains(r.Description, "keeps food cold") && r.class != "refrigerator" {
		return errors.New("the description repeats the example")
	}
	return err
}

type clueReply struct {
	Place  string
	target int
}

func (r *clueReply) clear() { r.Place = "" }

var preposition = regexp.MustCompile(`^(?:on|in|inside|at|by|near|next to|beside|between|behind|under|underneath|beneath|below|above|over|atop|against|along|around|close to|to the|attached to|held|worn)\b`)

// directions are the words of a place that can be checked, each with a test on the two centres.
var directions = []struct {
	words *regexp.Regexp
	holds func(dx, dy float64) bool
}{
	{regexp.MustCompile(`\bleft of\b`), func(dx, _ float64) bool { return dx < 0 }},
	{regexp.MustCompile(`\bright of\b`), func(dx, _ float64) bool { return dx > 0 }},
	{regexp.MustCompile(`\b(?:above|over|atop|on top of)\b`), func(_, dy float64) bool { return dy < 0 }},
	{regexp.MustCompile(`\b(?:below|under|underneath|beneath)\b`), func(_, dy float64) bool { return dy > 0 }},
}

// anchorReach is how far a clue's anchor may be from its object, as a share of the image's long side.
const anchorReach = 0.25

func (r *clueReply) check(s *script) error {
	r.Place = protocol.LowerFirst(strings.TrimRight(strings.TrimSpace(r.Place), ". "))
	named, err := s.namedIn("place", r.Place, 20)
	if err != nil {
		return err
	}
	if !preposition.MatchString(r.Place) {
		return errors.New(`the place must start with a preposition, such as "on" or "next to"`)
	}
	target := s.p.Instances[r.target]
	x, y := target.Box.Center()
	var anchors []Box
	for _, class := range named {
		for _, box := range s.p.find(class).plain {
			if class != target.Class && box.Gap(target.Box) <= anchorReach*max(s.p.width, s.p.height) {
				anchors = append(anchors, box)
			}
		}
	}
	if len(anchors) == 0 {
		return errors.New("the place must name another listed object that is large and near to it")
	}
	for _, d := range directions {
		said := d.words.FindString(r.Place)
		if said != "" && !slices.ContainsFunc(anchors, func(box Box) bool { ax, ay := box.Center(); return d.holds(x-ax, y-ay) }) {
			return fmt.Errorf("by the boxes, it is not %q that object", said)
		}
	}
	return nil
}
