package source

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const refInstances = `{"categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
	"images": [{"id": 1, "file_name": "000000000001.jpg", "width": 90, "height": 90}, {"id": 2, "file_name": "000000000002.jpg", "width": 90, "height": 90},
		{"id": 3, "file_name": "000000000003.jpg", "width": 90, "height": 90}, {"id": 70000, "file_name": "000000070000.jpg", "width": 90, "height": 90}],
	"annotations": [{"id": 11, "image_id": 1, "category_id": 2, "bbox": [0, 0, 50, 50]},
		{"id": 908400553664, "image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 52]},
		{"id": 21, "image_id": 2, "category_id": 2, "bbox": [0, 0, 50, 50]}, {"id": 31, "image_id": 70000, "category_id": 1, "bbox": [0, 0, 50, 50]}]}`

func referring(text string, target int) Query {
	return Query{Kind: Refers, Text: text, Targets: []int{target}}
}

func pickled(id, split, text string, target int) Query {
	query := referring(text, target)
	query.ID, query.Split = id, split
	return query
}

// refPhotos returns what the pickled fixtures say of refInstances.
func refPhotos() []Image {
	box := geom.Sized(0, 0, 50, 50)
	photo := func(name string, mark Mark, instances []Instance, queries ...Query) Image {
		return Image{
			ImageFile: ImageFile{Name: name, Folder: "."}, Mark: mark, Width: 90, Height: 90,
			Instances: instances, Exhaustive: map[string]bool{"cat": true, "dog": true}, Queries: queries,
		}
	}
	return []Image{
		photo("000000000001.jpg", Test, []Instance{{Class: "dog", Box: box}, {Class: "cat", Box: geom.Sized(0, 0, 50, 52)}},
			pickled("0", "testB", "the café's cat", 1), pickled("1", "testB", "left\\right\n猫 🐈", 1), pickled("10", "val", "dog", 0)),
		photo("000000000002.jpg", Val, []Instance{{Class: "dog", Box: box}}, pickled("20", "val", "dog", 0), pickled("30", "train", "the only dog", 0)),
		photo("000000070000.jpg", Unmarked, []Instance{{Class: "cat", Box: box}}, pickled("40", "train", "cat", 0)),
	}
}

func refFolder(t *testing.T, instances string) string {
	return scatter(t, map[string]string{"instances.json": instances, "refs(unc).p": pickleFixture("refs(python2-0).p")})
}

func TestRefCOCOFromEveryPickle(t *testing.T) {
	folder := refFolder(t, refInstances)
	expectGathered(t, Spec{Format: "refcoco+", Path: folder}, refPhotos())
	pickles := testkit.Must(filepath.Glob("testdata/refs/refs*"))
	for _, pickle := range pickles {
		expectGathered(t, Spec{Format: "refcocog", Path: pickle, With: filepath.Join(folder, "instances.json")}, refPhotos())
	}
	expectUnusable(t, Spec{Format: "refcoco", Path: "testdata/refs"}, "refs(bytes).p, refs(python2-0).p", "refs(python3-5).p")
	expectUnusable(t, Spec{Format: "refcoco", Path: pickles[0]}, "instances.json")
	expectUnusable(t, Spec{Format: "refcoco", Path: t.TempDir()}, "refs(unc).p")
}

func TestARejectedRefStillMarksItsPhoto(t *testing.T) {
	want := refPhotos()[:2]
	want[0].Queries = want[0].Queries[2:]
	folder := refFolder(t, strings.NewReplacer("908400553664", "12", ": 70000", ": 4").Replace(refInstances))
	expectGathered(t, Spec{Format: "refcoco", Path: folder}, want, "record 1 (id 0): malformed record", "record 5 (id 4): unknown image")
}

func TestRefCLEFIsNotExhaustive(t *testing.T) {
	for format, prefix := range map[string]string{"refclef": "000000", "refcoco": "00/images/"} {
		want := refPhotos()
		for i := range want {
			want[i].ImageFile, want[i].Exhaustive = ImageFile{Name: prefix + want[i].Name[6:], Folder: "saiapr_tc-12"}, nil
			for j := range want[i].Instances {
				want[i].Instances[j].Stuff = true
			}
		}
		expectGathered(t, Spec{Format: format, Path: refFolder(t, strings.ReplaceAll(refInstances, `"000000`, `"`+prefix))}, want)
	}
}

func TestFlattenedRefCOCO(t *testing.T) {
	row := func(name, phrase, box string) string {
		return `{"img_id": "` + name + `", "sents": "` + phrase + `", "bbox": [` + box + `], "width": 90, "height": 90}` + "\n"
	}
	const first = "COCO_train2014_000000000001_8"
	t.Chdir(scatter(t, map[string]string{"coco.json": refInstances, "test.JSON": row(first, "cat", "0, 0, 50, 51.9") + row(first, "pet", "0, 0, 50, 51.9") +
		row(first, "ear", "0, 0, 5, 5") + row("000000000009", "cow", "0, 0, 5, 5") + row("a.jpg", "cow", "0, 0, 5, 5") + row(first, "cow", "0, 0, 5")}))
	ear := Instance{Class: "object", Box: geom.Sized(0, 0, 5, 5), Stuff: true}
	expectGathered(t, Spec{Format: "refcoco", Path: "test.JSON"}, []Image{
		{
			ImageFile: ImageFile{Name: "000000000001.jpg"}, Width: 90, Height: 90,
			Instances: []Instance{{Class: "object", Box: geom.Sized(0, 0, 50, 51.9), Stuff: true}, ear},
			Queries:   []Query{referring("cat", 0), referring("pet", 0), referring("ear", 1)},
		},
		{ImageFile: ImageFile{Name: "000000000009.jpg"}, Width: 90, Height: 90, Instances: []Instance{ear}, Queries: []Query{referring("cow", 0)}},
	}, "line 5: malformed record", "line 6: bad box")

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, row(first, "ear", "0, 0, 5, 5"))
	testkit.Check(cmp.Or(packer.Close(), os.WriteFile("test.json.gz", packed.Bytes(), 0o666)))
	expectGathered(t, Spec{Format: "refcoco", Path: "test.json.gz"}, []Image{
		{ImageFile: ImageFile{Name: "000000000001.jpg"}, Width: 90, Height: 90, Instances: []Instance{ear}, Queries: []Query{referring("ear", 0)}},
	})

	joined := refPhotos()[:1]
	joined[0].Mark, joined[0].Queries = Unmarked, []Query{referring("cat", 1), referring("pet", 1)}
	expectGathered(t, Spec{Format: "refcoco", Path: "test.JSON", With: "coco.json"}, joined,
		"line 3: bad box", "line 4: unknown image", "line 5: malformed record", "line 6: bad box")
}

func TestRealFlattenedRefCOCOFindsEveryInstance(t *testing.T) {
	phrases, instances := 0, testkit.RealData(t, "sources", "coco", "annotations", "instances_train2017.json")
	for _, path := range testkit.Must(filepath.Glob(testkit.RealData(t, "sources", "refcoco", "flattened", "*.json"))) {
		phrases += tally(t, Spec{Format: "refcoco", Path: path, With: instances})[3]
	}
	if phrases != 172 {
		t.Errorf("%d phrases have an instance, want 172", phrases)
	}
}
