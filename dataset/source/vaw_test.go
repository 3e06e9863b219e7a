package source

import (
	"image"
	"os"
	"path/filepath"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestVAW(t *testing.T) {
	folder := scatter(t, map[string]string{
		"1.PNG": greyPhoto(20, 10), "VG_100K/2.png": greyPhoto(8, 9), "VG_100K_2/3.png": greyPhoto(7, 6),
		"attribute_types.json": `{"color": ["red", "blue"], "tone": ["light"], "weight": ["light"], "other": ["parked"]}`,
		"train.json": `[
			{"image_id": "1", "instance_id": "1001", "object_name": "Car", "instance_bbox": [2.0, 1, 30, 4], "positive_attributes": ["red", "light", "parked"],
				"negative_attributes": ["blue"], "instance_polygon": [[[2, 1], [6, 1], [6, 5], [2, 5]], [[10, 1.001], [12, 1], [12, 3], [10, 3]]]},
			{"image_id": 2, "object_name": "cat", "instance_bbox": [0, 0, 1, 1], "instance_polygon": null},
			{"image_id": 3, "object_name": "dog", "instance_bbox": [0, 0, 1, 1], "instance_polygon": [[[0, 0], [1]]]},
			{"image_id": 1, "instance_id": 1002, "object_name": "sky", "instance_bbox": [20, 0, 1, 1]},
			{"image_id": 4, "object_name": "cat", "instance_bbox": [0, 0, 1, 1]},
			{"object_name": "cat"}]`,
	})
	car := &Traits{Has: []Attribute{{"red", "color"}, {Name: "light"}, {Name: "parked"}}, Lacks: []Attribute{{"blue", "color"}}}
	photo := func(name, folder string, width, height int, instance Instance) Image {
		return Image{ImageFile: ImageFile{Name: name, Folder: folder}, IDs: []string{"vg:" + name}, Width: width, Height: height, Instances: []Instance{instance}}
	}
	want := []Image{
		photo("1", "VG_100K", 20, 10, Instance{Class: "car", Box: geom.Sized(2, 1, 18, 4), Traits: car}),
		photo("2", "VG_100K", 8, 9, Instance{Class: "cat", Box: geom.Sized(0, 0, 1, 1), Traits: &Traits{}}),
		photo("3", "VG_100K_2", 7, 6, Instance{Class: "dog", Box: geom.Sized(0, 0, 1, 1), Traits: &Traits{}}),
	}
	spec := Spec{Format: "vaw", Path: filepath.Join(folder, "train.json"), Images: folder}
	problems := []string{"record 6: malformed record", "record 5: missing image", "record 4 (id 1002): bad box"}
	images := expectGathered(t, spec, want, problems...)

	drawn := testkit.Must(images[0].Instances[0].Outline.Mask(10, 20))
	if drawn.Area() != 4*4+2*2 || drawn.Bounds() != image.Rect(2, 1, 12, 5) || images[1].Instances[0].Outline.Exists() {
		t.Errorf("the car covers %d pixels in %v", drawn.Area(), drawn.Bounds())
	}
	_, err := images[2].Instances[0].Outline.Mask(6, 7)
	testkit.Mentions(t, err, "annotations[2]")

	testkit.Check(os.Rename(filepath.Join(folder, "attribute_types.json"), filepath.Join(folder, "types.json")))
	expectGathered(t, Spec{Format: "vaw", Path: spec.Path, Images: folder, With: filepath.Join(folder, "types.json")}, want, problems...)
	car.Has[0].Type, car.Lacks[0].Type = "", ""
	expectGathered(t, spec, want, problems...)
}

func TestRealVAWTypes(t *testing.T) {
	in := &input{Spec: Spec{With: testkit.RealData(t, "sources", "vaw", "attribute_types.json")}, ctx: t.Context()}
	if types := testkit.Must(readVAWTypes(in, wordPool{})); types["amber"] != "color" || types["wooden"] != "material" || types["thin"] != "" {
		t.Errorf("got %v", types)
	}
	in.With = testkit.RealData(t, "sources", "vaw", "attribute_index.json")
	_, err := readVAWTypes(in, wordPool{})
	testkit.Mentions(t, err, "not a list of attributes")
}
