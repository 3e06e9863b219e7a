package dataset

import (
	"regexp"
	"slices"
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

var pluralsWithoutS = []string{"people", "men", "women", "children", "feet", "teeth", "geese", "mice"}

var (
	// A refusal lists its objects with commas and ends with a full stop, so names may hold neither.
	nameSeparator = regexp.MustCompile(`(?:[\s_,]|\.\s|\.$)+`)
	vowelSound    = regexp.MustCompile(`(?i)^(?:[aeiou]|hour|x-|suv)`)
	falseVowel    = regexp.MustCompile(`(?i)^(?:uni|u[kstr][aeiou]|usb|ufo|eu|ewe|one\b)`)
	sibilantEnd   = regexp.MustCompile(`(?:[sxz]|[cs]h)$`)
	qualifier     = regexp.MustCompile(`[ _]*\([^()]*\)$`)
	pluralEnd     = regexp.MustCompile(`[a-z][^siu]s$`)
	falsePlural   = regexp.MustCompile(`^(?:gas|lens|canvas|atlas|thermos|rhinoceros|christmas|gps|ups)$`)
	consonantY    = regexp.MustCompile(`[^aeiou]y$`)
)

// newNoun also takes LVIS's "bow_(weapon)" and PACO's "mug:handle".
func newNoun(class string) noun {
	if whole, part, isPart := strings.Cut(class, ":"); isPart {
		class = qualifier.ReplaceAllString(whole, "") + " " + qualifier.ReplaceAllString(part, "")
	}
	name := strings.TrimSpace(nameSeparator.ReplaceAllString(class, " "))
	if bare := qualifier.ReplaceAllString(name, ""); bare != name && bare != "" {
		n, rest := newNoun(bare), name[len(bare):]
		return noun{name: name, isPlural: n.isPlural, one: n.one + rest, many: n.many + rest}
	}
	cut := strings.LastIndex(name, " ") + 1
	head := strings.ToLower(name[cut:])
	if unit, ok := units[head]; ok {
		return noun{name: name, isPlural: unit == "pair", one: unit + " of " + name, many: unit + "s of " + name}
	}
	n := noun{name: name, one: name, many: name + "s"}
	switch plural, irregular := irregularPlurals[head]; {
	case irregular:
		n.many = name[:cut] + plural
	case pluralEnd.MatchString(head) && !falsePlural.MatchString(head), slices.Contains(pluralsWithoutS, head):
		n.isPlural, n.many = true, name
	case sibilantEnd.MatchString(head):
		n.many = name + "es"
	case consonantY.MatchString(head):
		n.many = name[:len(name)-1] + "ies"
	}
	return n
}

// indefinite returns the noun with its article: "an apple", "a pair of skis".
func (n noun) indefinite() string {
	if n.one == n.many && n.isPlural {
		return "any " + n.many
	}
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
