package dataset

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func viewOf(encoderSize int, instances ...source.Instance) *view {
	exhaustive := map[string]bool{"cat": true, "dog": true, "cup": true, "skis": true}
	return new(look(&source.Image{Width: 400, Height: 200, Instances: instances, Exhaustive: exhaustive}, encoderSize))
}

func crowd(i source.Instance) source.Instance {
	i.Crowd = true
	return i
}

func TestNouns(t *testing.T) {
	for class, want := range map[string]string{
		"apple":                        "Is the apple, an apple, apples",
		"person":                       "Is the person, a person, people",
		"skis":                         "Are the skis, a pair of skis, pairs of skis",
		"broccoli":                     "Is the broccoli, a piece of broccoli, pieces of broccoli",
		"wine glass":                   "Is the wine glass, a wine glass, wine glasses",
		"kitchen_knife":                "Is the kitchen knife, a kitchen knife, kitchen knives",
		"unicycle":                     "Is the unicycle, a unicycle, unicycles",
		"umbrella":                     "Is the umbrella, an umbrella, umbrellas",
		"puppy":                        "Is the puppy, a puppy, puppies",
		"spectacles":                   "Are the spectacles, a pair of spectacles, pairs of spectacles",
		"peanut_butter":                "Is the peanut butter, a portion of peanut butter, portions of peanut butter",
		"grass":                        "Is the grass, a patch of grass, patches of grass",
		"cars":                         "Are the cars, a car, cars",
		"boxes":                        "Are the boxes, a box, boxes",
		"red cherries":                 "Are the red cherries, a red cherry, red cherries",
		"neckties":                     "Are the neckties, a necktie, neckties",
		"people":                       "Are the people, a person, people",
		"chest_of_drawers_(furniture)": "Is the chest of drawers (furniture), a chest of drawers (furniture), chests of drawers (furniture)",
		"tvmonitor":                    "Is the tv monitor, a tv monitor, tv monitors",
		"St. Bernard,":                 "Is the St Bernard, a St Bernard, St Bernards",
	} {
		if got := sentence("{is} the {x}, {a x}, {xs}", newNoun(class), noun{}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKinds(t *testing.T) {
	small, large := instance("cat", 0, 0, 19, 19), instance("cat", 50, 50, 40, 40)
	for _, test := range []struct {
		name string
		view *view
		want Kind
	}{
		{"not there", viewOf(0), Absent},
		{"both sides under 20", viewOf(0, small), Tiny},
		{"a side of exactly 20", viewOf(0, instance("cat", 12.3, 0, 20, 5)), ""},
		{"long and thin", viewOf(0, instance("cat", 0, 0, 300, 10)), ""},
		{"scaled down", viewOf(100, large), Tiny},
		{"scaled up", viewOf(800, small), Positive},
		{"tiny beside a large crowd", viewOf(0, small, crowd(large)), ""},
		{"tiny beside a plain one", viewOf(0, small, large), Positive},
	} {
		if got := test.view.kind("cat"); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
	if got := viewOf(0).kind("unlabelled"); got != "" {
		t.Errorf("a class that nobody looked for is %q", got)
	}
}

func TestAnswersNeedClearEvidence(t *testing.T) {
	cat, dog := instance("cat", 10, 10, 50, 50), instance("dog", 300, 140, 50, 50)
	for _, test := range []struct {
		name   string
		answer func(*view, string, string) string
		view   *view
		want   string
	}{
		{"count", answerCount, viewOf(0, cat, cat), "There are two {xs}."},
		{"count with a crowd", answerCount, viewOf(0, cat, crowd(cat)), ""},
		{"count with a tiny one", answerCount, viewOf(0, cat, instance("cat", 0, 0, 5, 5)), ""},
		{"side", horizontal.answerPosition, viewOf(0, cat), "The {x} {is} on the left."},
		{"height", vertical.answerPosition, viewOf(0, cat), "The {x} {is} at the top."},
		{"side near the middle", horizontal.answerPosition, viewOf(0, instance("cat", 150, 0, 50, 50)), ""},
		{"side of one of two", horizontal.answerPosition, viewOf(0, cat, cat), ""},
		{"relation", vertical.answerRelation, viewOf(0, cat, dog), "The {x} {is} above the {y}."},
		{"relation to one of two", vertical.answerRelation, viewOf(0, cat, dog, dog), ""},
		{"relation with overlap", horizontal.answerRelation, viewOf(0, cat, instance("dog", 50, 0, 200, 50)), ""},
	} {
		if got := test.answer(test.view, "cat", "dog"); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestDescriptions(t *testing.T) {
	want := "Is the appliance that keeps food cold, an appliance that keeps food cold, appliances that keep food cold"
	if got := sentence("{is} the {x}, {a x}, {xs}", describe("refrigerator"), noun{}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	distinct := map[string]bool{}
	for class, use := range uses {
		if distinct[use] = true; !strings.Contains(use, " that ") || strings.Contains(" "+use+" ", " "+class+" ") {
			t.Errorf("%q does not describe a %s without naming it", use, class)
		}
	}
	if len(distinct) != 84 {
		t.Errorf("got %d descriptions, want COCO's 80 and four more for scenes", len(distinct))
	}
}

func TestVerbsAgreeWithPluralNames(t *testing.T) {
	images := slices.Repeat([][]source.Instance{{instance("skis", 10, 10, 60, 60)}, {instance("cars", 10, 10, 60, 60)}}, 10)
	options := annotate(t, images...).Options
	var lines []string
	for _, name := range []string{"direct", "seg"} {
		lines = append(lines, transcript(t, testkit.Must(buildNamed(t, name, options, 0)))...)
	}
	text := strings.Join(lines, "\n")
	for _, want := range []string{"There is no pair of skis in", "There is no car in", "Where are the cars?"} {
		if !strings.Contains(text, want) {
			t.Errorf("no row says %q", want)
		}
	}
	if wrong := regexp.MustCompile(`(?i)\bis (?:no|the|one|a) (?:skis|cars)`).FindString(text); wrong != "" {
		t.Errorf("a row says %q", wrong)
	}
}
