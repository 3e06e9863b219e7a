package dataset

import (
	"regexp"
	"strings"
)

// A noun is a class name in the forms that sentences need.
type noun struct {
	name     string // after "the": "knife", "skis"
	isPlural bool   // "the skis are"
	one      string // after "a" or "one": "knife", "pair of skis"
	many     string // after "two": "knives", "pairs of skis"
}

// units holds the nouns that are counted with another word.
var units = map[string]string{
	"binoculars": "pair", "glasses": "pair", "goggles": "pair", "headphones": "pair", "jeans": "pair",
	"pants": "pair", "pliers": "pair", "scissors": "pair", "shorts": "pair", "skis": "pair",
	"sunglasses": "pair", "tongs": "pair", "trousers": "pair",
	"bread": "piece", "broccoli": "piece", "furniture": "piece", "luggage": "piece",
}

var irregularPlurals = map[string]string{
	"person": "people", "man": "men", "woman": "women", "child": "children",
	"mouse": "mice", "goose": "geese", "foot": "feet", "tooth": "teeth", "ox": "oxen",
	"sheep": "sheep", "deer": "deer", "fish": "fish", "aircraft": "aircraft",
	"knife": "knives", "leaf": "leaves", "shelf": "shelves", "wolf": "wolves", "calf": "calves", "scarf": "scarves",
	"potato": "potatoes", "tomato": "tomatoes", "mango": "mangoes", "cactus": "cacti",
}

var (
	// A refusal lists its objects with commas and ends with a full stop, so names may hold neither.
	nameSeparator = regexp.MustCompile(`(?:[\s_,]|\.\s|\.$)+`)
	vowelSound    = regexp.MustCompile(`(?i)^(?:[aeiou]|hour|x-|suv)`)
	falseVowel    = regexp.MustCompile(`(?i)^(?:uni|u[kstr][aeiou]|usb|ufo|eu|ewe|one\b)`)
	sibilantEnd   = regexp.MustCompile(`(?:[sxz]|[cs]h)$`)
	consonantY    = regexp.MustCompile(`[^aeiou]y$`)
)

func newNoun(class string) noun {
	name := strings.TrimSpace(nameSeparator.ReplaceAllString(class, " "))
	cut := strings.LastIndex(name, " ") + 1
	head := strings.ToLower(name[cut:])
	if unit, ok := units[head]; ok {
		return noun{name: name, isPlural: unit == "pair", one: unit + " of " + name, many: unit + "s of " + name}
	}
	n := noun{name: name, one: name, many: name + "s"}
	switch plural, irregular := irregularPlurals[head]; {
	case irregular:
		n.many = name[:cut] + plural
	case sibilantEnd.MatchString(head):
		n.many = name + "es"
	case consonantY.MatchString(head):
		n.many = name[:len(name)-1] + "ies"
	}
	return n
}

// indefinite returns the noun with its article: "an apple", "a pair of skis".
func (n noun) indefinite() string {
	if vowelSound.MatchString(n.one) && !falseVowel.MatchString(n.one) {
		return "an " + n.one
	}
	return "a " + n.one
}

// be returns the verb that follows "the" and the name.
func (n noun) be() string {
	if n.isPlural {
		return "are"
	}
	return "is"
}
