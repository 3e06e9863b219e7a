package dataset

import (
	"slices"
	"strings"
)

// planIndirect adds refusals of questions that name a present object by its use.
func (p *planner) planIndirect(rows int) {
	p.refusals += deal(shuffled(p.rng, p.sheets), rows, func(s *sheet) bool {
		classes := shuffled(p.rng, slices.Concat(s.classes(Positive), s.classes(Tiny)))
		slices.SortStableFunc(classes, func(a, b string) int { return mentions(s.described, a) - mentions(s.described, b) })
		for _, class := range classes {
			if uses[class] == "" {
				continue
			}
			if questions := p.settledQuestions(s, class, true, s.described); len(questions) > 0 {
				s.described = append(s.described, questions[0])
				return true
			}
		}
		return false
	})
}

// describe returns the noun that names a class by its use.
func describe(class string) noun {
	head, clause, _ := strings.Cut(uses[class], " that ")
	one := head + " that " + strings.ReplaceAll(clause, "(s)", "s")
	return noun{name: one, one: one, many: newNoun(head).many + " that " + strings.ReplaceAll(clause, "(s)", "")}
}

// uses describes COCO's classes and those of package scenes, each so that no other class of its
// source fits. The descriptions are model-written. "(s)" marks a verb that agrees with the noun.
var uses = map[string]string{
	"person":         "living being that can talk and read",
	"bicycle":        "vehicle that you pedal",
	"car":            "vehicle that a family drives on the road",
	"motorcycle":     "vehicle that run(s) on two wheels and an engine",
	"airplane":       "vehicle that take(s) passengers through the sky",
	"bus":            "road vehicle that pick(s) up passengers at stops",
	"train":          "vehicle that run(s) on rails",
	"truck":          "road vehicle that haul(s) heavy loads",
	"boat":           "vehicle that take(s) people across water",
	"traffic light":  "signal that tell(s) drivers when to wait and when to go",
	"fire hydrant":   "street fixture that firefighters take water from",
	"stop sign":      "red plate that tell(s) drivers to halt",
	"parking meter":  "machine that drivers pay to leave a vehicle by the curb",
	"bench":          "long hard seat that people rest on in a park",
	"bird":           "animal that build(s) nests and grow(s) feathers",
	"cat":            "pet that purr(s) and hunt(s) mice",
	"dog":            "pet that bark(s) and guard(s) the home",
	"horse":          "animal that a jockey rides",
	"sheep":          "animal that farmers shear for wool",
	"cow":            "animal that farmers keep for milk and beef",
	"elephant":       "animal that lift(s) things with a trunk",
	"bear":           "large furry animal that sleep(s) through the winter",
	"zebra":          "grazing animal that wear(s) black and white stripes",
	"giraffe":        "animal that feed(s) on treetops with a long neck",
	"backpack":       "bag that you wear on both shoulders",
	"umbrella":       "thing that you hold up to keep off the rain",
	"handbag":        "small bag that hold(s) a wallet and keys on one arm",
	"tie":            "strip that you knot around a shirt collar",
	"suitcase":       "container that you pack clothes in for a trip",
	"frisbee":        "flat toy that you throw so that it spins and glides",
	"skis":           "thing that you strap to each foot to slide over snow",
	"snowboard":      "thing that you ride down a snowy slope with both feet on it",
	"sports ball":    "round thing that players kick, throw or hit",
	"kite":           "toy that you fly on a string",
	"baseball bat":   "club that a hitter swings at a pitch",
	"baseball glove": "thing that a fielder wears to make a catch",
	"skateboard":     "deck that you stand on to roll along the pavement",
	"surfboard":      "thing that you stand on to ride waves",
	"tennis racket":  "thing that a player swings to serve over a net",
	"bottle":         "container that hold(s) liquid under a cap or a cork",
	"wine glass":     "stemmed vessel that you raise for a toast",
	"cup":            "vessel that you drink coffee or tea from",
	"fork":           "utensil that you spear food with",
	"knife":          "utensil that you slice food with",
	"spoon":          "utensil that you eat soup with",
	"bowl":           "deep dish that soup or cereal is served in",
	"banana":         "long yellow fruit that you peel to eat",
	"apple":          "fruit that cider is made from",
	"sandwich":       "meal that you make by filling two slices of bread",
	"orange":         "citrus fruit that you squeeze for breakfast juice",
	"broccoli":       "green vegetable that you steam in florets",
	"carrot":         "root vegetable that you feed to a rabbit",
	"hot dog":        "snack that you make by putting a sausage in a bun",
	"pizza":          "flat dish that you bake with tomato sauce and cheese on top",
	"donut":          "fried sweet ring that you dunk in coffee",
	"cake":           "dessert that you put birthday candles on",
	"chair":          "seat that one person pulls up to a desk",
	"couch":          "soft seat that several people share in a living room",
	"potted plant":   "living decoration that you water on a windowsill",
	"bed":            "thing that you sleep on at night",
	"dining table":   "surface that people sit around for a meal",
	"toilet":         "bathroom fixture that you flush",
	"tv":             "screen that you watch broadcasts on",
	"laptop":         "computer that you fold shut and carry",
	"mouse":          "device that you slide on a desk to move a pointer",
	"remote":         "device that you change channels with",
	"keyboard":       "device that you plug in to type on",
	"cell phone":     "pocket device that you make calls with",
	"microwave":      "appliance that reheat(s) food in seconds",
	"oven":           "appliance that bake(s) and roast(s) food",
	"toaster":        "appliance that brown(s) slices of bread",
	"sink":           "fixture that you wash your hands in",
	"refrigerator":   "appliance that keep(s) food cold",
	"book":           "thing that you read by turning its pages",
	"clock":          "thing that tell(s) the time",
	"vase":           "container that hold(s) cut flowers",
	"scissors":       "tool that cut(s) paper with two blades",
	"teddy bear":     "stuffed toy that a child cuddles",
	"hair drier":     "appliance that blow(s) hot air on a wet head",
	"toothbrush":     "thing that you clean your teeth with",

	"house":  "building that people live in",
	"tree":   "tall plant that give(s) shade and wood",
	"ball":   "round toy that you kick",
	"flower": "plant that you pick for a bouquet",
}
