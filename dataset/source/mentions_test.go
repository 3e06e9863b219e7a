package source

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func mentioningFile(dir, name, text string) string {
	path := filepath.Join(dir, name)
	testkit.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	testkit.Check(os.WriteFile(path, []byte(text), 0o666))
	return path
}

func allEmbedded(m Mentions) (images [][]byte) {
	for content, err := range m.Embedded {
		images = append(images, testkit.Must(content, err))
	}
	return images
}

func namesAndIDs(m Mentions) string {
	return strings.Join(m.Names, " ") + "|" + strings.Join(m.IDs, " ")
}

func TestMentions(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"a.json", "\ufeff" + `{"Image": "b\\c.JPG", "text": "d.jpg"}` + "\r\n\r\n" + `{"x": [{"IMAGES": ["e", "b/c.JPG", null]}]}`, "b/c.JPG e|"},
		{"a.json", `{"annotations": [{"image_id": 5}], "images": [{"coco_url": "http://x.org/val2017/000000000042.jpg?a=1"}]}`, "val2017/000000000042.jpg|coco:42"},
		{"a.json", `[{"image_id": 5.0}, {"image_id": "005"}, {"image_id": "0054913970205123"}, {"imageId": "n7"}]`, "0054913970205123|coco:5 vg:n7"},
		{"a.json", `[{"img_id": "COCO_train2014_000000000042_4"}, {"image_source": "web"}]`, "|coco:42"},
		{"a.json", `[{"image_id": 1, "url": "https://x.org/VG_100K_2/1.jpg", "coco_id": 42}, {"coco_id": null}]`, "VG_100K_2/1.jpg|coco:42 vg:1"},
		{"a.json", `[{"image_id": 1, "objects": [{"object_id": 9}]}]`, "|vg:1"},
		{"a.json", `["a.jpg", "no"] {"b.jpg": 1}`, "a.jpg b.jpg|"},
		{"a.TXT", "# held out\r\nmy cat.jpg\tIs it?\r\n\r\n2007_000027\r\nCOCO_val2014_000000000042", "2007_000027 COCO_val2014_000000000042 my cat.jpg|coco:42"},
	} {
		got, err := ReadMentions(t.Context(), mentioningFile(t.TempDir(), test.name, test.text))
		if err != nil || namesAndIDs(got) != test.want || allEmbedded(got) != nil {
			t.Errorf("%s: got %q, %v", test.text, namesAndIDs(got), err)
		}
	}
}

func TestMentionsOfEmbeddedImages(t *testing.T) {
	for _, test := range []struct {
		name, want string
		sides      []int
	}{
		{"question.parquet", "a.png|coco:42", []int{1, 2}},
		{"sheet.tsv", "a.png b.png it's.png|", []int{1, 2, 3}},
	} {
		got := testkit.Must(ReadMentions(t.Context(), "testdata/tables/"+test.name))
		for range got.Embedded {
			break
		}
		if sides := sidesOf(allEmbedded(got)); namesAndIDs(got) != test.want || !slices.Equal(sides, test.sides) {
			t.Errorf("%s: got %q and sides %v", test.name, namesAndIDs(got), sides)
		}
	}
	got := testkit.Must(ReadMentions(t.Context(), mentioningFile(t.TempDir(), "a.jsonl", `{"image": "data:image/png;base64,eA=="}`)))
	if images := allEmbedded(got); got.Names != nil || len(images) != 1 || string(images[0]) != "x" {
		t.Errorf("got %q and %q", got.Names, images)
	}
}

func TestMentionsInAFolder(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	first := mentioningFile(dir, "a/000000000042.JPG", "")
	mentioningFile(dir, "a/._hidden.jpg", "")
	mentioningFile(dir, "a/questions.JSON", `{"image_id": 7}`)
	mentioningFile(dir, "a/README.txt", "no.jpg")
	mentioningFile(other, "c.png", "")
	testkit.Check(os.Symlink(other, filepath.Join(dir, "b")))
	testkit.Check(os.Symlink(dir, filepath.Join(dir, "circle")))
	t.Chdir(dir)
	for path, want := range map[string]string{
		".":                  first + " " + filepath.Join(dir, "b/c.png") + "|coco:42 coco:7",
		"a/000000000042.JPG": first + "|coco:42",
	} {
		if got, err := ReadMentions(t.Context(), path); err != nil || namesAndIDs(got) != want {
			t.Errorf("%s: got %q, %v", path, namesAndIDs(got), err)
		}
	}
}

func TestUnusableMentions(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"a.json", `[{"question_id": 1, "image": null}]`, "mentions no image"},
		{"a.tsv", "index\timage\n1\t2\n", "mentions no image"},
		{"a.json", `{"image": "a.jpg"} {"image": "b`, "unexpected EOF"},
		{"a.json", strings.Repeat("[", 2*maxNesting), "levels deep"},
		{"a.tsv", "index,image\n1,a.jpg\n", "with tabs between them"},
		{"a.tsv", "index\tquestion\n1\tWhy?\n", `"question"`},
		{"a.tsv", "image\tindex\ra.jpg\t1", "carriage return"},
		{"a.txt", "a.jpg\rb.jpg", "carriage return"},
		{"a.xml", "<a/>", "not JSON"},
		{"a.txt", "a.jpg\nIs it red?", "line 2"},
	} {
		_, err := ReadMentions(t.Context(), mentioningFile(t.TempDir(), test.name, test.text))
		testkit.Mentions(t, err, test.name, test.want)
	}
}

func TestMentionsOfRealBenchmarks(t *testing.T) {
	for path, want := range map[string][2]int{
		"pope/coco/coco_pope_random.json.gz":                {500, 500},
		"gqa/testdev_balanced_questions_subset1944.json.gz": {0, 398},
		"textvqa/TextVQA_0.5.1_val_rebuilt.json.gz":         {3166, 0},
		"mme/vila_8b_MME.tsv.gz":                            {1187, 110},
	} {
		got := testkit.Must(ReadMentions(t.Context(), testkit.RealData(t, "benchmarks", path)))
		if counts := [2]int{len(got.Names), len(got.IDs)}; counts != want {
			t.Errorf("%s: got %v names and ids, want %v", path, counts, want)
		}
	}
}
