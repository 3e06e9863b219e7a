package source

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const yoloCat, yoloCatBox = "0 0.5 0.5 0.2 0.4\n", " cat{40 15 60 35}"

func TestYOLOLayouts(t *testing.T) {
	a, b, c := "images/train/a.PNG", "images/val/deep/b.png", "test/images/c.png"
	usual := []string{a + yoloCatBox, "images/train/empty.png", "images/train/none.png", b + " val" + yoloCatBox}
	for config, want := range map[string][]string{
		"train: images/train\nval: images/val\ntest: images/gone":                            usual,
		"path: ../datasets/pets\ntrain: [images/train]\nvalidation: images/val/\ntest:":      usual,
		"\ufeffpath: C:\\data\\pets\r\ntrain: images\\train\r\nval: C:\\pets\\images\\val\r": usual,
		"train: /content/pets/images/train\nval: images/val\ntest: gone/images":              usual,
		"train: images\nval: images/val":                                                     usual,
		"train: images/train\nval: ./images/train/":                                          usual[:3],
		"train: ../images/val\ntest: ../test/images":                                         {b + yoloCatBox, c + " test"},
		"train: [lists/a.txt, images/val]\nval: b.txt":                                       {a + yoloCatBox, usual[3]},
		"train: b.txt\nval: b.txt":                                                           {b + yoloCatBox},
	} {
		root := layout{
			"data.yaml": config + "\nnames: [cat, dog]", a: photo100x50, b: photo100x50, c: photo100x50,
			"images/train/empty.png": photo100x50, "images/train/none.png": photo100x50, "images/train/._a.png": "",
			"labels/train/A.TXT": yoloCat, "labels/train/empty.txt": "\n", "labels/train/classes.txt": "cat", "labels/val/deep/b.txt": yoloCat,
			"lists/a.txt": "data/" + a + "\r\n\r\n", "b.txt": "./" + b,
		}.write(t)
		t.Run(config, func(t *testing.T) {
			images := readSound(t, Spec{Format: "yolo", Path: root + "/data.yaml"})
			wantListing(t, root, images, want...)
			for _, image := range images {
				if image.Exhaustive["dog"] == (image.Mark == Test) {
					t.Errorf("%s: the exhaustive classes are %v", image.Name, image.Exhaustive)
				}
			}
		})
	}
}

func TestYOLOLabelsWithoutTheirImages(t *testing.T) {
	root := layout{"cfg/data.yaml": "path: ../set\ntrain: images/one\nnames: {'0': cat}", "set/labels/one/a.txt": yoloCat, "far/one/a.png": photo100x50}.write(t)
	spec := Spec{Format: "yolo", Path: root + "/cfg/data.yaml"}
	wantOneProblem(t, spec, 0, "a.txt", string(MissingImage))
	spec.Images = root + "/far"
	wantListing(t, root, readSound(t, spec), "far/one/a.png"+yoloCatBox)
}

func yoloWith(t *testing.T, settings, rows string) (Spec, string) {
	root := layout{"data.yaml": "train: all\nnames: {0: cat, 7: 10}\n" + settings, "all/a.png": photo100x50, "all/a.txt": rows}.write(t)
	return Spec{Format: "yolo", Path: root + "/data.yaml"}, root
}

func TestYOLORows(t *testing.T) {
	spec, root := yoloWith(t, "", "\ufeff"+yoloCat+yoloCat+"\r\n7.0\t1  0,5 2e-1 1\r0 .1 .2 .3 .2 .3 .6 .1 .6")
	images := readSound(t, spec)
	wantListing(t, root, images, "all/a.png"+yoloCatBox+" 10{90 0 100 50} cat{10 10 30 30}")
	box, polygon := images[0].Instances[0].Outline, images[0].Instances[2].Outline
	if drawn := testkit.Must(polygon.Mask(50, 100)); box.Exists() || drawn.Area() != 400 || geom.Of(drawn.Bounds()) != geom.Sized(10, 10, 20, 20) {
		t.Errorf("the polygon covers %d pixels in %v", drawn.Area(), drawn.Bounds())
	}
	spec, root = yoloWith(t, "kpt_shape: [2, 3]", "0 0.5 0.5 0.2 0.4 .1 .1 2 .9 .9 1")
	wantListing(t, root, readSound(t, spec), "all/a.png"+yoloCatBox)
}

func TestYOLOBoxesRoundTrip(t *testing.T) {
	config, photo := yoloConfig{Names: yoloNames{0: "cat"}}, &Image{Width: 640, Height: 427}
	rapid.Check(t, func(t *rapid.T) {
		x, y := rapid.Float64Range(0, 300).Draw(t, "x"), rapid.Float64Range(0, 200).Draw(t, "y")
		w, h := rapid.Float64Range(1, 340).Draw(t, "w"), rapid.Float64Range(1, 227).Draw(t, "h")
		got, problem := config.instance(photo, strings.Fields(fmt.Sprint(0, (x+w/2)/640, (y+h/2)/427, w/640, h/427)))
		if problem != nil || cornerDistance(got.Box, geom.Sized(x, y, w, h)) > 1e-9 {
			t.Fatal(got.Box, problem)
		}
	})
}

func TestABadYOLORowSpoilsItsImage(t *testing.T) {
	for row, want := range map[string]string{
		"0 .5 .5 .2 .2 0.93":     "confidence",
		"0 .5 .5 .2":             "4 columns",
		"0 .5 .5 .2 .2 .1 .1 2":  "kpt_shape",
		"1 .5 .5 .2 .2":          "no class 1",
		"cat .5 .5 .2 .2":        `"cat" is not a number`,
		"0 .5 nan .2 .2":         `"nan" is not a number`,
		"0 50 25 20 20":          "from 0 to 1",
		"0 1 1 1e300 1 1e300 20": "from 0 to 1",
		"0 .5 .5 -.2 .2":         "negative size",
	} {
		spec, _ := yoloWith(t, "", yoloCat+"\n"+row)
		wantOneProblem(t, spec, 0, "a.txt: line 3", want)
	}
	spec, _ := yoloWith(t, "kpt_shape: [2, 3]", "0 .5 .5 .2 .2 .1 .1")
	wantOneProblem(t, spec, 0, "7 columns", "needs 11")
}

func TestUnusableYOLOConfigs(t *testing.T) {
	for config, want := range map[string]string{
		"train: images\nnc: 2":                      `no "names"`,
		"train: images\nnames: {cat: 0}":            "line 2: a class needs a whole number",
		"train: images\nnames: cat":                 "line 2: names must be",
		"train: images\nnames: [a]\nkpt_shape: [1]": "kpt_shape",
		"train: gone\nnames: [cat]":                 "train: gone is not in",
		"train: images\nnames: [cat]":               "no label file",
		yoloCat:                                     "not a YOLO dataset's YAML",
	} {
		root := layout{"data.yaml": config, "images/a.png": photo100x50}.write(t)
		wantRefusal(t, Spec{Format: "yolo", Path: root + "/data.yaml"}, "data.yaml", want)
	}
}

func cornerDistance(a, b geom.Box) float64 {
	return max(math.Abs(a.X0-b.X0), math.Abs(a.Y0-b.Y0), math.Abs(a.X1-b.X1), math.Abs(a.Y1-b.Y1))
}

// yoloAndCOCO pairs each real YOLO instance with the COCO instance of its class whose box is nearest.
func yoloAndCOCO(t *testing.T, task string, visit func(photo Image, yolo, coco Instance)) {
	sources, byID := testkit.RealData(t, "sources"), map[string]Image{}
	for _, image := range readSound(t, Spec{Format: "coco", Path: sources + "/coco/annotations/instances_train2017.json"}) {
		byID[NameID(image.Name)] = image
	}
	for _, image := range readSound(t, Spec{Format: "yolo", Path: sources + "/yolo/" + task + "/config.yaml", Images: sources + "/coco"}) {
		singles := slices.DeleteFunc(byID[NameID(image.Name)].Instances, func(i Instance) bool { return i.Crowd })
		if task == "detect" && len(singles) != len(image.Instances) {
			t.Errorf("%s has %d objects, and %d in COCO", image.Name, len(image.Instances), len(singles))
		}
		for _, instance := range image.Instances {
			var nearest Instance
			for _, other := range singles {
				if other.Class == instance.Class && (nearest.Class == "" || other.Box.IoU(instance.Box) > nearest.Box.IoU(instance.Box)) {
					nearest = other
				}
			}
			visit(image, instance, nearest)
		}
	}
}

func TestRealYOLOBoxesAreCOCOs(t *testing.T) {
	worst, count := 0.0, 0
	yoloAndCOCO(t, "detect", func(_ Image, yolo, coco Instance) {
		worst, count = max(worst, cornerDistance(yolo.Box, coco.Box)), count+1
	})
	if t.Logf("%d boxes differ by at most %.4f pixels", count, worst); worst > 0.01 {
		t.Fail()
	}
}

func overlapOf(photo Image, a, b Outline) float64 {
	shared, either := mask.Overlap(testkit.Must(a.Mask(photo.Height, photo.Width)), testkit.Must(b.Mask(photo.Height, photo.Width)))
	return float64(shared) / float64(either)
}

// The published polygons run through whole pixels, and are not COCO's own. Those are also written as rows here.
func TestRealYOLOPolygonsAreNearlyCOCOs(t *testing.T) {
	var published, rewritten []float64
	yoloAndCOCO(t, "segment", func(photo Image, yolo, coco Instance) {
		published = append(published, overlapOf(photo, yolo.Outline, coco.Outline))
		if polygons := coco.Outline.shape.unpack(); len(polygons) == 1 {
			row := []string{"0"}
			for point := range slices.Chunk(polygons[0], 2) {
				row = append(row, fmt.Sprintf("%.6f", point[0]/float64(photo.Width)), fmt.Sprintf("%.6f", point[1]/float64(photo.Height)))
			}
			again, _ := yoloConfig{Names: yoloNames{0: "any"}}.instance(&photo, row)
			rewritten = append(rewritten, overlapOf(photo, again.Outline, coco.Outline))
		}
	})
	slices.Sort(published)
	median, least := published[len(published)/2], slices.Min(rewritten)
	t.Logf("%d published polygons have a median IoU of %.3f, and %d of COCO's own at least %v", len(published), median, len(rewritten), least)
	if median < 0.9 || least != 1 {
		t.Fail()
	}
}
