package source

import (
	"image"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestBothReleasesOfADE20K(t *testing.T) {
	seg := image.NewNRGBA(image.Rect(0, 0, 3, 2))
	seg.Pix = []uint8{10, 56, 1, 255, 10, 56, 2, 255, 0, 0, 0, 255, 0, 7, 3, 255, 0, 7, 3, 255, 0, 7, 3, 255}
	files := layout{
		"150/objectInfo150.txt": "Idx\tName\n1\twall\n2\tbuilding, edifice", "150/annotations/validation/a.png": asPNG(greyMap(0, 2, 2)),
		"150/images/validation/a.jpg": "", "150/annotations_instance/a.png": "",
		"full/b_seg.png": asPNG(seg), "full/b.jpg": "", "full/b_parts_1.png": "", "full/b/instance_000_b.png": "",
		"full/b.json": `{"annotation": {"object": [{"name": "caf` + "\xe9" + `, bar", "name_ndx": 312, "parts": {"hasparts": 1}},
			{"name": "door", "name_ndx": "7"}, {"name": "door", "name_ndx": 7, "parts": {"part_level": 1}}]}}`,
	}
	root := files.write(t)
	images := readSound(t, Spec{Format: "ade20k", Path: root})
	wantListing(t, root, images, "full/b.jpg café{0 0 2 1} door{0 1 3 2}", "150/images/validation/a.jpg building{1 0 3 1}")
	wantPixels(t, images[0].Instances[0].Outline, 1, 1, 0, 0, 0, 0)
	wantPixels(t, images[0].Ignore, 0, 0, 1, 0, 0, 0)
	wantExhaustive(t, images[0], "café")
	wantExhaustive(t, images[1], "building", "wall")

	delete(files, "full/b.json")
	wantOneProblem(t, Spec{Format: "ade20k", Path: files.write(t) + "/full"}, 0, "b.json", "no such file")
}

func TestRealADE20K(t *testing.T) {
	images := readSound(t, Spec{Format: "ade20k", Path: testkit.RealData(t, "sources", "ade20k")})
	if uncovered := checkAreas(t, images); len(images) != 4 || uncovered != 0 {
		t.Fatalf("got %d images, with %v of their pixels in no area", len(images), uncovered)
	}
	if street, house := images[0], images[1]; len(street.Instances) != 14 || !street.Exhaustive["van"] || len(house.Exhaustive) != 150 {
		t.Errorf("the street has %v, and the challenge has %d classes", street.Exhaustive, len(house.Exhaustive))
	}
}
