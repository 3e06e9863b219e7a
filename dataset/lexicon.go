package dataset

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/fovea-vlm/fovea/dataset/source"
)

const (
	longestName   = 4   // words
	sameObjectIoU = 0.7 // where objects are not listed in full, several people may have boxed one
)

// A lexicon gives the classes that a phrase may name. Phrases are lower-case words joined by spaces.
type lexicon map[string][]string

func newLexicon(nouns map[string]noun) lexicon {
	l := lexicon{}
	for _, class := range slices.Sorted(maps.Keys(nouns)) {
		name := qualifier.ReplaceAllString(nouns[class].name, "")
		for _, name := range append(strings.Split(synonyms[strings.ToLower(name)], ", "), name) {
			for _, form := range []string{name, newNoun(name).many} {
				if phrase := strings.Join(words(form), " "); name != "" && !slices.Contains(abstractWords, phrase) && !slices.Contains(l[phrase], class) {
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

// A naming is a phrase of a text, and the classes that it means in an image.
type naming struct {
	phrase  string
	classes []string
}

// meanings returns the classes of a phrase that the image shows, or else those that it is known to lack.
func (l lexicon) meanings(phrase string, image *source.Image) []string {
	shown := slices.DeleteFunc(slices.Clone(l[phrase]), func(class string) bool { return !slices.ContainsFunc(image.Instances, isOf(class)) })
	if slices.Contains(shown, phrase) { // and not also its singular, which may be the same objects
		return []string{phrase}
	}
	if len(shown) > 0 {
		return shown
	}
	return slices.DeleteFunc(slices.Clone(l[phrase]), func(class string) bool { return !image.Exhaustive[class] })
}

// namings finds the names in a text. The longest that means anything in the image wins, so "hot dog"
// names no dog, and another image's "red car" hides no car.
func (l lexicon) namings(text string, image *source.Image) (found []naming) {
	for rest := words(text); len(rest) > 0; {
		var n naming
		length := min(len(rest), longestName) + 1
		for length > 1 && len(n.classes) == 0 {
			length--
			n.phrase = strings.Join(rest[:length], " ")
			n.classes = l.meanings(n.phrase, image)
		}
		if rest = rest[length:]; len(n.classes) > 0 && (len(rest) == 0 || !slices.Contains(otherHeads, rest[0])) {
			found = append(found, n)
		}
	}
	return found
}

// classesIn returns the classes that a text names, among those that the image is known to show or to lack.
func (l lexicon) classesIn(text string, image *source.Image) (classes []string) {
	for _, n := range l.namings(text, image) {
		for _, class := range n.classes {
			if !slices.Contains(classes, class) {
				classes = append(classes, class)
			}
		}
	}
	return classes
}

// isLoose reports whether a text names a class by one of [looseNames].
func (l lexicon) isLoose(text string, image *source.Image) bool {
	return slices.ContainsFunc(l.namings(text, image), func(n naming) bool { return slices.Contains(looseNames, strings.TrimSuffix(n.phrase, "s")) })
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
			isRepeat := func(other int) bool { return image.Instances[other].Box.IoU(instance.Box) > sameObjectIoU }
			if image.Exhaustive[class] || !slices.ContainsFunc(targets, isRepeat) {
				targets = append(targets, i)
			}
			if len(targets) > mostBoxes {
				return nil
			}
		}
		if len(targets) == before && image.Exhaustive[class] {
			return nil
		}
	}
	return targets
}

// otherHeads make the name before them a mere modifier, as in "train station".
var otherHeads = []string{"station", "stop", "track", "tracks", "lane", "rack", "shop", "store", "park", "paper", "juice", "tower", "pad"}

// abstractWords are among Visual Genome's names, but name no object in a question.
var abstractWords = strings.Fields(`color colors colour shape shapes kind type material number pattern design size side part time day weather
	picture photo photograph image scene view area background foreground front back left right top bottom middle center
	a an the this that it he she they what where who how is are has in on of and one two three
	black white gray grey red yellow green blue purple pink brown`)

// looseNames also mean things outside their class, such as a table that nobody dines at, so a photo is never known to lack them.
var looseNames = strings.Fields("ball bat bike luggage monitor phone scooter stove table")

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
