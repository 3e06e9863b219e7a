package dataset

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/fovea-vlm/fovea/dataset/source"
)

const longestName = 4 // words

// A lexicon gives the classes that a phrase may name. Phrases are lower-case words joined by spaces.
type lexicon map[string][]string

func newLexicon(nouns map[string]noun) lexicon {
	l := lexicon{}
	for _, class := range slices.Sorted(maps.Keys(nouns)) {
		name := qualifier.ReplaceAllString(nouns[class].name, "")
		for _, name := range append(strings.Split(synonyms[strings.ToLower(name)], ", "), name) {
			for _, form := range []string{name, newNoun(name).many} {
				if phrase := strings.Join(words(form), " "); name != "" && !slices.Contains(l[phrase], class) {
					l[phrase] = append(l[phrase], class)
				}
			}
		}
	}
	return l
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// classesIn returns the classes that a text names, among those that the image is known to show or to lack.
// The longest name wins, so "hot dog" names no dog.
func (l lexicon) classesIn(text string, image *source.Image) (classes []string) {
	for rest := words(text); len(rest) > 0; {
		length := min(len(rest), longestName)
		for length > 1 && l[strings.Join(rest[:length], " ")] == nil {
			length--
		}
		meant := l[strings.Join(rest[:length], " ")]
		rest = rest[length:]
		if len(meant) > 0 && len(rest) > 0 && slices.Contains(otherHeads, rest[0]) {
			continue
		}
		shown := slices.DeleteFunc(slices.Clone(meant), func(class string) bool { return !slices.ContainsFunc(image.Instances, isOf(class)) })
		if len(shown) == 0 {
			shown = slices.DeleteFunc(slices.Clone(meant), func(class string) bool { return !image.Exhaustive[class] })
		}
		for _, class := range shown {
			if !slices.Contains(classes, class) {
				classes = append(classes, class)
			}
		}
	}
	return classes
}

// targets returns the instances that a question is about. It returns none unless each class
// that the question names has boxes, no crowd, and few enough instances to show.
func (l lexicon) targets(question string, image *source.Image) (targets []int) {
	for _, class := range l.classesIn(question, image) {
		before := len(targets)
		for i, instance := range image.Instances {
			if instance.Class != class {
				continue
			}
			if instance.Crowd || instance.Stuff {
				return nil
			}
			targets = append(targets, i)
		}
		if len(targets) == before || len(targets) > mostBoxes {
			return nil
		}
	}
	return targets
}

// otherHeads make the name before them a mere modifier, as in "train station".
var otherHeads = []string{"station", "stop", "track", "tracks", "lane", "rack", "shop", "store", "park", "paper", "juice", "tower", "pad"}

// synonyms are model-written other names for COCO's classes.
var synonyms = map[string]string{
	"person":         "man, woman, boy, girl, child, kid, baby, toddler, lady, guy, adult, teenager, gentleman, player, skier, surfer, snowboarder, skateboarder, rider, cyclist, pedestrian, passenger, batter, catcher, umpire, chef, worker, officer",
	"bicycle":        "bike",
	"car":            "automobile, taxi, sedan, suv, minivan",
	"motorcycle":     "motorbike, motor bike, bike, moped, scooter",
	"airplane":       "plane, aeroplane, aircraft, jet, airliner",
	"train":          "locomotive, tram",
	"truck":          "lorry, pickup, firetruck",
	"boat":           "ship, sailboat, canoe, kayak, yacht, ferry",
	"traffic light":  "stoplight, stop light, traffic signal",
	"fire hydrant":   "hydrant",
	"bird":           "duck, goose, pigeon, seagull, parrot, swan, owl",
	"cat":            "kitten, kitty",
	"dog":            "puppy",
	"horse":          "pony, foal",
	"sheep":          "lamb",
	"cow":            "cattle, bull, calf, ox",
	"backpack":       "rucksack, knapsack",
	"umbrella":       "parasol",
	"handbag":        "purse",
	"tie":            "necktie, bow tie",
	"suitcase":       "luggage",
	"skis":           "ski",
	"sports ball":    "ball",
	"baseball bat":   "bat",
	"baseball glove": "mitt",
	"skateboard":     "skate board",
	"surfboard":      "surf board",
	"tennis racket":  "racket, racquet, tennis racquet",
	"wine glass":     "wineglass",
	"cup":            "mug",
	"sandwich":       "burger, hamburger",
	"hot dog":        "hotdog",
	"donut":          "doughnut",
	"cake":           "cupcake",
	"couch":          "sofa",
	"potted plant":   "houseplant, house plant",
	"dining table":   "table",
	"tv":             "television, monitor",
	"laptop":         "notebook computer",
	"remote":         "remote control",
	"cell phone":     "phone, cellphone, smartphone, mobile phone",
	"oven":           "stove",
	"refrigerator":   "fridge",
	"teddy bear":     "teddy, stuffed bear",
	"hair drier":     "hair dryer, hairdryer",
}
