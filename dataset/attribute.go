package dataset

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset/source"
)

// openTopics are the types of attribute that open questions ask about. Their words serve sources that give no types.
var openTopics = []struct {
	kind     string
	wordings []string
	words    []string
}{
	{"color", []string{"What color {is} the {x}?", "What is the color of the {x}?"},
		strings.Fields("black white gray grey red orange yellow green blue purple pink brown beige tan")},
	{"material", []string{"What {is} the {x} made of?", "What is the material of the {x}?"},
		strings.Fields("wooden wood metal metallic steel plastic glass leather brick stone concrete ceramic paper cardboard wicker")},
	{"pose", []string{"What is the pose of the {x}?", "What position {is} the {x} in?"},
		strings.Fields("standing sitting lying kneeling crouching squatting leaning")},
}

// binaryTypes are those that yes-or-no questions ask about. Others, such as size or hair color, are vague or read badly.
var binaryTypes = []string{"color", "material", "pose", "shape", "state", "optical property", "cleanliness"}

// materials turns an attribute into what follows "made of".
var materials = map[string]string{"wooden": "wood", "metallic": "metal", "woolen": "wool", "tiled": "tile"}

func typeOf(a source.Attribute) string {
	for _, topic := range openTopics {
		if a.Type == "" && slices.Contains(topic.words, a.Name) {
			return topic.kind
		}
	}
	return a.Type
}

var (
	people  = strings.Split("person, "+synonyms["person"], ", ")
	animals = strings.Fields("animal bear bird calf cat cow dog duck elephant giraffe goat horse kitten lamb puppy sheep zebra")
)

// fitting returns the traits that it makes sense to ask about: no person's color, and no lamp's pose.
func fitting(x noun, traits source.Traits) source.Traits {
	head := x.one[strings.LastIndex(x.one, " ")+1:]
	isPerson := slices.Contains(people, head)
	unfit := func(a source.Attribute) bool {
		if typeOf(a) == "pose" {
			return !isPerson && !slices.Contains(animals, head)
		}
		return isPerson
	}
	return source.Traits{Has: slices.DeleteFunc(slices.Clone(traits.Has), unfit), Lacks: slices.DeleteFunc(slices.Clone(traits.Lacks), unfit)}
}

// attributeQueries asks about each instance that is the only one of its name: an open question, and a
// yes-or-no one if it could go either way.
func (b *builder) attributeQueries(e *entry) (queries []query) {
	if !slices.ContainsFunc(e.Instances, func(i source.Instance) bool { return i.Traits != nil }) {
		return nil
	}
	rng, counts := b.randomFor(&photo{digest: idKey(e.Name)}, "attributes"), map[string]int{}
	for _, instance := range e.Instances {
		counts[b.nouns[instance.Class].many]++
	}
	for i, instance := range e.Instances {
		x := b.nouns[instance.Class]
		if instance.Traits == nil || counts[x.many] > 1 || slices.Contains(abstractWords, x.name) {
			continue
		}
		traits := fitting(x, *instance.Traits)
		for _, ask := range []func(*rand.Rand, noun, source.Traits) (source.Query, bool){askOpen, askBinary} {
			if q, ok := ask(rng, x, traits); ok {
				q.Origin, q.Targets = e.Origin, []int{i}
				queries = append(queries, query{Query: q})
			}
		}
	}
	return queries
}

// predicate returns what follows "is", and the short answer.
func predicate(kind string, names ...string) (text string, short []string) {
	for _, name := range names {
		if kind == "material" {
			name = cmp.Or(materials[name], name)
		}
		if !slices.Contains(short, name) {
			short = append(short, name)
		}
	}
	if text = strings.Join(short, " and "); kind == "material" {
		text = "made of " + text
	}
	return text, short
}

func askOpen(rng *rand.Rand, x noun, traits source.Traits) (source.Query, bool) {
	for _, topic := range shuffled(rng, openTopics) {
		var names []string
		for _, a := range traits.Has {
			if typeOf(a) == topic.kind {
				names = append(names, a.Name)
			}
		}
		if text, short := predicate(topic.kind, names...); len(short) == 1 || len(short) == 2 {
			return source.Query{
				Text:   sentence(pick(rng, topic.wordings), x, noun{}),
				Answer: sentence("The {x} {is} {y}.", x, noun{name: text}), Accepted: append(short, names...),
			}, true
		}
	}
	return source.Query{}, false
}

func askBinary(rng *rand.Rand, x noun, traits source.Traits) (source.Query, bool) {
	unfit := func(a source.Attribute) bool { return !slices.Contains(binaryTypes, typeOf(a)) }
	has, lacks := slices.DeleteFunc(slices.Clone(traits.Has), unfit), slices.DeleteFunc(slices.Clone(traits.Lacks), unfit)
	if len(has) == 0 || len(lacks) == 0 {
		return source.Query{}, false
	}
	a, verdict, answer := pick(rng, has), "yes", "Yes, the {x} {is} {y}."
	if rng.IntN(2) == 0 {
		a, verdict, answer = pick(rng, lacks), "no", "No, the {x} {is} not {y}."
	}
	text, _ := predicate(typeOf(a), a.Name)
	y := noun{name: text}
	return source.Query{Text: sentence("{is} the {x} {y}?", x, y), Answer: sentence(answer, x, y), Accepted: []string{verdict}}, true
}
