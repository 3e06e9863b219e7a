package dataset

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/fovea-vlm/fovea/internal/protocol"
)

// A noun is a class name in the forms that sentences need.
type noun struct {
	name     string // after "the": "knife", "skis"
	isPlural bool   // "the skis are"
	one      string // after "a" or "one": "knife", "pair of skis"
	many     string // after "two": "knives", "pairs of skis"
}

// units holds the nouns that are counted with another word.
var units = func() map[string]string {
	units := map[string]string{}
	for unit, nouns := range map[string]string{
		"pair": "binoculars glasses goggles headphones jeans leggings overalls pajamas pants pliers scissors shears shorts skis spectacles " +
			"stockings sunglasses suspenders tights tongs trousers underdrawers",
		"set": "clothes stairs",
		"piece": "armor asparagus bacon bamboo bread broccoli cauliflower celery cheese chinaware clothing cornbread corn equipment floss fudge furniture " +
			"garbage garlic ginger gum ham jewelry leather lettuce luggage money pottery salami sportswear sushi tape tinfoil tinsel toast trash underwear",
		"portion": "alcohol applesauce beef butter caviar champagne cider coleslaw cream custard food guacamole honey hummus icecream jam juice lasagna " +
			"lemonade liquor meat milk pasta pudding rice salsa sauce soup stew tea tequila vinegar vodka wasabi whiskey yogurt",
		"container": "detergent lotion medicine perfume shampoo sunscreen toothpaste",
		"patch":     "dirt fog grass gravel moss mud rust sand smoke snow",
	} {
		for noun := range strings.FieldsSeq(nouns) {
			units[noun] = unit
		}
	}
	return units
}()

// spelledOut holds the names of VOC and LVIS that read worst as they are.
var spelledOut = map[string]string{
	"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "tv monitor",
	"bus_(vehicle)": "bus", "car_(automobile)": "car", "train_(railroad_vehicle)": "train", "jean": "jeans",
	"monitor_(computer_equipment) computer_monitor": "computer monitor", "mouse_(computer_equipment)": "computer mouse",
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
	qualifier     = regexp.MustCompile(`[ _]*\([^()]*\)$`)
	pluralEnd     = regexp.MustCompile(`[a-z][^siu]s$`)
	falsePlural   = regexp.MustCompile(`^(?:gas|lens|canvas|atlas|thermos|rhinoceros|christmas|gps|ups)$`)
	addedES       = regexp.MustCompile(`(?:ss|x|zz|[cs]h|^bus)es$`)
	addedIES      = regexp.MustCompile(`.(?:[bdlprs]|nn|on|tt)ies$`)
	consonantY    = regexp.MustCompile(`[^aeiou]y$`)
)

// newNoun also takes LVIS's "bow_(weapon)" and PACO's "mug:handle".
func newNoun(class string) noun {
	if whole, part, isPart := strings.Cut(class, ":"); isPart {
		class = qualifier.ReplaceAllString(whole, "") + " " + qualifier.ReplaceAllString(part, "")
	}
	name := strings.TrimSpace(nameSeparator.ReplaceAllString(cmp.Or(spelledOut[class], class), " "))
	if bare := qualifier.ReplaceAllString(name, ""); bare != name && bare != "" {
		n, rest := newNoun(bare), name[len(bare):]
		return noun{name: name, isPlural: n.isPlural, one: n.one + rest, many: n.many + rest}
	}
	if first, rest, found := strings.Cut(name, " of "); found {
		n := newNoun(first)
		return noun{name: name, isPlural: n.isPlural, one: n.one + " of " + rest, many: n.many + " of " + rest}
	}
	cut := strings.LastIndex(name, " ") + 1
	head := strings.ToLower(name[cut:])
	if unit, ok := units[head]; ok {
		return noun{name: name, isPlural: unit == "pair" || unit == "set", one: unit + " of " + name, many: newNoun(unit).many + " of " + name}
	}
	if one := singular(head); one != head {
		return noun{name: name, isPlural: true, one: name[:cut] + one, many: name}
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

// singular returns a word in lower case as it is, unless it is a plural.
func singular(word string) string {
	for one, many := range irregularPlurals {
		if word == many {
			return one
		}
	}
	switch {
	case !pluralEnd.MatchString(word) || falsePlural.MatchString(word):
		return word
	case addedES.MatchString(word):
		return word[:len(word)-2]
	case addedIES.MatchString(word):
		return word[:len(word)-3] + "y"
	}
	return word[:len(word)-1]
}

// indefinite returns the noun with its article: "an apple", "a pair of skis".
func (n noun) indefinite() string {
	if vowelSound.MatchString(n.one) && !falseVowel.MatchString(n.one) {
		return "an " + n.one
	}
	return "a " + n.one
}

// notThere says that some classes are absent: "There is no pair of skis in the image."
func (b *builder) notThere(classes ...string) string {
	names := b.names(classes)
	for i, class := range classes {
		if n := b.nouns[class]; n.isPlural {
			names[i] = n.one
		}
	}
	return protocol.NotThere(names...)
}

// be returns the verb that follows "the" and the name.
func (n noun) be() string {
	if n.isPlural {
		return "are"
	}
	return "is"
}
