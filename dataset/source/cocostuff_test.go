package source

import (
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

const stuffLabels = "0: unlabeled\n1: person\n26: hat\n106: clouds\n157: sky-other\n177: wall-wood\n182: wood\n"

func TestCOCOStuffMaps(t *testing.T) {
	root := layout{
		"labels.txt":                stuffLabels,
		"annotations/val2017/a.png": asPNG(greyMap(0, 0, 255, 156, 181, 181)), "images/val2017/a.png": photo100x50,
		"annotations/val2017/b.PNG": asPNG(greyMap(176, 176, 105)), "far/val2017/b.jpg": "",
	}.write(t)
	images := readSound(t, Spec{Format: "coco-stuff", Path: root, Images: root + "/far"})
	wantListing(t, root, images, "images/val2017/a.png person{0 0 2 1} wood{1 1 3 2}", "far/val2017/b.jpg clouds{2 0 3 1}")
	wantPixels(t, images[0].Ignore, 0, 0, 1, 0, 0, 0)
	wantExhaustive(t, images[0], "person", "wood")
	wantExhaustive(t, images[1], "clouds", "person")
	wantOneProblem(t, Spec{Format: "coco-stuff", Path: root + "/annotations/val2017"}, 1, "b.PNG", string(MissingImage))
}

func TestMapsOfTheStuffAloneHoldTheIDs(t *testing.T) {
	root := layout{"names": stuffLabels, "a.png": asPNG(greyMap(106, 106, 106)), "b.png": asPNG(greyMap(0, 183, 182)), "a.jpg": "", "b.jpg": ""}.write(t)
	images := readSound(t, Spec{Format: "coco-stuff", Path: root, With: root + "/names"})
	wantListing(t, root, images, "a.jpg clouds{0 0 3 1}", "b.jpg wood{2 0 3 1}")
	wantExhaustive(t, images[1], "clouds", "wood")
}

func TestRealCOCOStuff(t *testing.T) {
	root := testkit.RealData(t, "sources", "coco_stuff")
	images := readSound(t, Spec{Format: "coco-stuff", Path: root + "/annotations/val2017"})
	if dropped := checkAreas(t, images); len(images) != 4 || dropped <= 0 {
		t.Errorf("got %d images, with %v of their pixels dropped", len(images), dropped)
	}
	var classes []string
	for _, instance := range images[1].Instances {
		classes = append(classes, instance.Class)
	}
	if want := []string{"fog", "person", "skis", "snow"}; !slices.Equal(classes, want) {
		t.Errorf("the skier's photo has %q, want %q", classes, want)
	}
	names := testkit.Must((&input{ctx: t.Context()}).classTable("labels.txt", root+"/a.png"))
	listed := slices.Clone(stuffNeverLabelled)
	for _, kin := range stuffKin {
		listed = append(listed, kin...)
	}
	for _, name := range names {
		listed = slices.DeleteFunc(listed, func(class string) bool { return class == name })
	}
	if len(listed) > 0 {
		t.Errorf("%q are not classes", listed)
	}
	for _, image := range readSound(t, Spec{Format: "coco-stuff", Path: root + "/stuff_examples.json"}) {
		if len(image.Instances) == 0 || slices.ContainsFunc(image.Instances, func(i Instance) bool { return !i.Stuff || isVagueStuff(i.Class) }) {
			t.Errorf("%s has %v", image.Name, image.Instances)
		}
	}
}
