package source

import (
	"maps"
	"slices"
	"strings"
)

const (
	stuffVoid  = 255
	firstStuff = 92  // the ids below are COCO's things
	stuffOther = 183 // the id of all things, in the release that has only stuff
)

// stuffNeverLabelled are in labels.txt, but COCO withdrew them, so no map shows them.
var stuffNeverLabelled = []string{"street sign", "hat", "shoe", "eye glasses", "plate", "mirror", "window", "desk", "door", "blender", "hair brush"}

// stuffKin are the classes that a word in a hyphenated name may stand for.
var stuffKin = map[string][]string{
	"building":   {"bridge", "house", "roof", "skyscraper", "tent"},
	"ceiling":    {"roof"},
	"desk":       {"counter", "dining table", "table"},
	"floor":      {"carpet", "mat", "pavement", "platform", "rug"},
	"food":       {"fruit", "salad", "vegetable"},
	"furniture":  {"cabinet", "counter", "cupboard", "light", "shelf", "stairs", "table"},
	"ground":     {"dirt", "gravel", "mud", "pavement", "platform", "playingfield", "railroad", "road", "sand", "snow"},
	"marble":     {"stone"},
	"plant":      {"branch", "bush", "flower", "grass", "leaves", "moss", "potted plant", "straw", "tree"},
	"sky":        {"clouds", "fog"},
	"solid":      {"hill", "mountain", "rock", "stone", "wood"},
	"stone":      {"rock", "stone"},
	"structural": {"cage", "fence", "net", "railing"},
	"textile":    {"banner", "blanket", "cloth", "clothes", "curtain", "mat", "napkin", "pillow", "rug", "towel"},
	"water":      {"fog", "river", "sea", "waterdrops"},
	"blind":      {"curtain"},
	"wood":       {"wood"},
}

// readCOCOStuff reads a folder of label maps, or the JSON file of the stuff alone.
func readCOCOStuff(in *input) ([]Image, error) {
	read := readStuffMaps
	if isFile(in.Path) && !endingIn(".png")(in.Path) {
		read = readCOCO
	}
	images, err := read(in)
	byDoubts := map[string]map[string]bool{} // so that images share their maps
	for i := range images {
		image := &images[i]
		doubts := dropVagueStuff(image)
		key := strings.Join(doubts, " ")
		if byDoubts[key] == nil {
			byDoubts[key] = certainStuff(image.Exhaustive, doubts)
		}
		image.Exhaustive = byDoubts[key]
	}
	return images, err
}

// isVagueStuff spots names such as "wall-other", which nobody would ask for.
func isVagueStuff(class string) bool { return strings.Contains(class, "-") || class == "other" }

// dropVagueStuff leaves an image its plainly named areas, and returns the keys of [stuffKin] in the names of the rest.
func dropVagueStuff(image *Image) (doubts []string) {
	kept := image.Instances[:0]
	for _, instance := range image.Instances {
		if instance.Stuff = true; isVagueStuff(instance.Class) {
			doubts = append(doubts, strings.Split(instance.Class, "-")...)
		} else {
			kept = append(kept, instance)
		}
	}
	image.Instances = kept
	slices.Sort(doubts)
	return slices.DeleteFunc(slices.Compact(doubts), func(word string) bool { return stuffKin[word] == nil })
}

func certainStuff(classes map[string]bool, doubts []string) map[string]bool {
	certain := maps.Clone(classes)
	maps.DeleteFunc(certain, func(class string, _ bool) bool {
		return isVagueStuff(class) || slices.Contains(stuffNeverLabelled, class) ||
			slices.ContainsFunc(doubts, func(word string) bool { return slices.Contains(stuffKin[word], class) })
	})
	return certain
}

func readStuffMaps(in *input) ([]Image, error) {
	paths, err := in.annotationFiles(".png")
	if err != nil {
		return nil, err
	}
	names, err := in.classTable("labels.txt", paths[0])
	if err != nil {
		return nil, err
	}
	// A pixel is its class's id less one, except in the maps of the stuff alone.
	classes, least, shift := map[int]string{stuffVoid: ""}, 1, 1
	if names[stuffOther+1] == "" && hasStuffOther(paths) {
		classes, least, shift = map[int]string{0: "", stuffOther: "other"}, firstStuff, 0
	}
	for number, name := range names {
		if number >= least {
			classes[number-shift] = name
		}
	}
	return in.readLabelMaps(paths, legend{classes: classes})
}

// hasStuffOther looks in the first few maps, since nearly every photo has a thing.
func hasStuffOther(paths []string) bool {
	return slices.ContainsFunc(paths[:min(len(paths), 16)], func(path string) bool {
		pixels, _ := legend{}.decode(path) // a bad map is reported in its turn
		return slices.Contains(pixels.values, stuffOther)
	})
}
