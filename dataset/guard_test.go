package dataset

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// blurJPEG returns a picture that only its number decides, at some width.
func blurJPEG(number, width int) []byte {
	cells, rng := image.NewGray(image.Rect(0, 0, 6, 4)), rand.New(rand.NewPCG(uint64(number), 0))
	for i := range cells.Pix {
		cells.Pix[i] = uint8(rng.IntN(256))
	}
	var encoded bytes.Buffer
	testkit.Check(jpeg.Encode(&encoded, imaging.Resize(cells, width, width*3/4, imaging.Linear), nil))
	return encoded.Bytes()
}

// addAlbum adds a COCO source of 30 images, each with a class of its own and a dog. The nth shows picture first+n.
func addAlbum(t *testing.T, options *Options, pattern string, first, width int) *source.Spec {
	t.Helper()
	var images, annotations []string
	categories := []string{`{"id": "dog", "name": "dog"}`}
	for n := range 30 {
		name := fmt.Sprintf(pattern, n)
		writeFile(t, filepath.Join(options.Images, name), blurJPEG(first+n, width))
		images = append(images, fmt.Sprintf(`{"id": %d, "file_name": %q, "width": %d, "height": %d}`, n, name, width, width*3/4))
		categories = append(categories, fmt.Sprintf(`{"id": %d, "name": "thing %[1]d"}`, n))
		annotations = append(annotations, annotationOf(n, n, instance("", 0, 0, 60, 60)), annotationOf(n, "dog", instance("", 150, 100, 60, 60)))
	}
	return addSource(t, options, "coco", fmt.Sprintf(`{"images": [%s], "annotations": [%s], "categories": [%s]}`,
		strings.Join(images, ","), strings.Join(annotations, ","), strings.Join(categories, ",")))
}

// splitsOf returns the splits of each image's rows, by the number that ends its name.
func splitsOf(t *testing.T, d *Dataset) map[int]map[Split]bool {
	t.Helper()
	found := map[int]map[Split]bool{}
	for _, split := range splits {
		for _, e := range readAll(t, d, split) {
			number, stem := 0, strings.TrimSuffix(e.Images[0].Path, ".jpg")
			testkit.Must(fmt.Sscanf(stem[len(stem)-2:], "%d", &number))
			if found[number] == nil {
				found[number] = map[Split]bool{}
			}
			found[number][split] = true
		}
	}
	return found
}

func TestAnImageIsOneImageAcrossSources(t *testing.T) {
	for name, other := range map[string]struct {
		pattern      string
		first, width int
	}{
		"by id":    {"COCO_train2014_%012d.jpg", 100, 320},
		"by bytes": {"copy-%02d.jpg", 0, 320},
		"by look":  {"copy-%02d.jpg", 0, 500},
	} {
		options := Options{Images: t.TempDir(), ValShare: 0.5}
		addAlbum(t, &options, "%012d.jpg", 0, 320)
		addAlbum(t, &options, other.pattern, other.first, other.width)
		built := testkit.Must(buildNamed(t, "switch", options, 0))

		var records strings.Builder
		for n := range 30 {
			records.WriteString(talk(fmt.Sprintf("%012d.jpg", n), "Well?", "Yes.") + talk(fmt.Sprintf(other.pattern, n), "Well?", "No."))
		}
		options.Sources, options.Out = nil, t.TempDir()
		addSource(t, &options, "llava", records.String())
		for _, d := range []*Dataset{built, testkit.Must(Import(t.Context(), options))} {
			if counts := d.Manifest.Counts; counts[Train].Images+counts[Val].Images != 60 || min(counts[Train].Images, counts[Val].Images) < 10 {
				t.Errorf("%s, %s: got %+v", name, d.Manifest.Builder, counts)
			}
			for number, found := range splitsOf(t, d) {
				if len(found) > 1 {
					t.Errorf("%s, %s: image %d is in both splits", name, d.Manifest.Builder, number)
				}
			}
		}
	}
}

func TestExclude(t *testing.T) {
	options, benchmark := Options{Images: t.TempDir()}, t.TempDir()
	addAlbum(t, &options, "%012d.jpg", 0, 320)
	writeFile(t, filepath.Join(benchmark, "pope.json"), []byte(`{"image": "COCO_val2014_000000000001.jpg"}`))
	writeFile(t, filepath.Join(benchmark, "vqa.json"), []byte(`{"questions": [{"image_id": 2}]}`))
	writeFile(t, filepath.Join(benchmark, "own.jsonl"), []byte(`{"image": "x.jpg"}`))
	writeFile(t, filepath.Join(benchmark, "x.jpg"), blurJPEG(3, 320))
	writeFile(t, filepath.Join(benchmark, "folder", "y.jpg"), blurJPEG(4, 480))
	for _, name := range []string{"pope.json", "vqa.json", "own.jsonl", "folder"} {
		options.Exclude = append(options.Exclude, filepath.Join(benchmark, name))
	}
	built := testkit.Must(buildNamed(t, "switch", options, 0))
	var records strings.Builder
	for n := range 30 {
		records.WriteString(talk(fmt.Sprintf("%012d.jpg", n), "Well?", "Yes."))
	}
	options.Sources, options.Out = nil, t.TempDir()
	addSource(t, &options, "llava", records.String())
	for _, d := range []*Dataset{built, testkit.Must(Import(t.Context(), options))} {
		used := splitsOf(t, d)
		if len(used) != 26 || len(used[1])+len(used[2])+len(used[3])+len(used[4]) > 0 || d.Manifest.Rejected[Excluded] != 4 || d.Manifest.Records != (Records{Read: 30, Used: 26}) {
			t.Errorf("%s used %v, with %+v", d.Manifest.Builder, used, d.Manifest)
		}
	}
	options.Exclude = []string{filepath.Join(benchmark, "typo.json")}
	_, err := Import(t.Context(), options)
	testkit.Mentions(t, err, "cannot exclude", "typo.json")
}

func TestCopiesOfAnImageThatIsExcludedByIDAreExcluded(t *testing.T) {
	for benchmark, place := range map[string][2]string{
		`{"questions": [{"image_id": 12}]}`: {".", "%012d.jpg"},
		`{"1": {"imageId": "12"}}`:          {"VG_100K", "%d.jpg"},
	} {
		root, copies := filepath.Join(t.TempDir(), place[0]), t.TempDir()
		var originals, renamed string
		for n := range 30 {
			originals, renamed = originals+talk(fmt.Sprintf(place[1], n), "Well?", "Yes."), renamed+talk(fmt.Sprintf("copy-%02d.jpg", n), "Well?", "No.")
		}
		options, talks := Options{Images: root, Exclude: []string{filepath.Join(copies, "benchmark.json")}}, Options{Images: t.TempDir(), Out: t.TempDir()}
		writeFile(t, options.Exclude[0], []byte(benchmark))
		addAlbum(t, &options, place[1], 0, 320)
		options.Images = copies
		addAlbum(t, &options, "copy-%02d.jpg", 0, 320)
		addSource(t, &talks, "llava", originals)
		addSource(t, &talks, "llava", renamed)
		options.Sources[0].Images, talks.Sources[0].Images, talks.Images, talks.Exclude = root, root, copies, options.Exclude
		for _, d := range []*Dataset{testkit.Must(buildNamed(t, "switch", options, 0)), testkit.Must(Import(t.Context(), talks))} {
			if d.Manifest.Rejected[Excluded] != 2 || d.Manifest.Counts[Train].Images != 58 {
				t.Errorf("%s, %s: got %+v and %v", benchmark, d.Manifest.Builder, d.Manifest.Counts, d.Manifest.Rejected)
			}
		}
	}
}

func TestASourcesOwnValAndTestStayOutOfTraining(t *testing.T) {
	options, yolo := Options{Images: t.TempDir()}, t.TempDir()
	addAlbum(t, &options, "val-%02d.jpg", 0, 320) // a name is no mark
	writeFile(t, filepath.Join(yolo, "data.yaml"), []byte("train: images/train\nval: images/val\ntest: images/test\nnames: [cat]\n"))
	for n, split := range []string{"train", "val", "test"} {
		writeFile(t, filepath.Join(yolo, "images", split, fmt.Sprintf("%02d.jpg", n)), blurJPEG(n, 320))
		writeFile(t, filepath.Join(yolo, "labels", split, fmt.Sprintf("%02d.txt", n)), []byte("0 0.5 0.5 0.4 0.4\n"))
	}
	options.Sources = append(options.Sources, source.Spec{Format: "yolo", Path: filepath.Join(yolo, "data.yaml")})
	for _, test := range []struct {
		valShare  float64
		ignore    bool
		val, test Split
	}{{0.01, false, Val, ""}, {0, false, "", ""}, {0, true, Train, Train}} {
		options.ValShare, options.IgnoreSplits = test.valShare, test.ignore
		d := testkit.Must(buildNamed(t, "seg", options, 0))
		for number, want := range map[int]Split{1: test.val, 2: test.test} {
			if got := splitsOf(t, d)[number]; len(got) != min(len(want), 1) || (want != "" && !got[want]) {
				t.Errorf("%+v: image %d is in %v", test, number, got)
			}
		}
		if d.Manifest.Counts[Train].Images < 27 {
			t.Errorf("%+v: got %+v", test, d.Manifest.Counts)
		}
	}
}

func TestWeights(t *testing.T) {
	options := Options{Images: t.TempDir()}
	addAlbum(t, &options, "a-%02d.jpg", 0, 320).Weight = 3
	addAlbum(t, &options, "b-%02d.jpg", 100, 320)
	share := func(d *Dataset) (first, all int) {
		rows := readBoth(t, d)
		return len(only(rows, func(e Example) bool { return strings.HasPrefix(fileOf(e), "a-") })), len(rows)
	}
	if first, all := share(testkit.Must(buildNamed(t, "switch", options, 120))); first != 90 || all != 120 {
		t.Errorf("the first source has %d of %d rows, want 90 of 120", first, all)
	}
	if first, all := share(testkit.Must(buildNamed(t, "switch", options, 0))); first != 240 || all != 320 {
		t.Errorf("the first source has %d of %d rows, want 240 of 320", first, all)
	}
	options.Sources, options.Out = nil, t.TempDir()
	addSource(t, &options, "llava", strings.Repeat(talk("a-00.jpg", "Well?", "Yes."), 30)).Weight = 3
	addSource(t, &options, "llava", strings.Repeat(talk("b-00.jpg", "Well?", "Yes."), 30))
	d := testkit.Must(Import(t.Context(), options))
	if first, all := share(d); first != 30 || all != 40 || d.Manifest.Records != (Records{Read: 60, Used: 40, Unused: 20}) {
		t.Errorf("the first source has %d of %d rows, and %+v", first, all, d.Manifest.Records)
	}
}

func TestAFailedBuildResumesAndLeavesNothingBehind(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	defer func(usual time.Duration) { worthKeeping = usual }(worthKeeping)
	worthKeeping = 0
	options := SwitchOptions{Options: Options{Images: t.TempDir(), Out: filepath.Join(t.TempDir(), "out")}}
	addAlbum(t, &options.Options, "%02d.jpg", 0, 320)
	writeFile(t, filepath.Join(options.Images, "07.jpg"), blurJPEG(7, 320)[:900])
	_, err := BuildSwitch(t.Context(), options)
	testkit.Mentions(t, err, "07.jpg")

	held := testkit.Must(resume(options.Out))
	if _, known := held.recall(sha256.Sum256(blurJPEG(3, 320))); !known {
		t.Error("the sound images' checks were not kept")
	}
	_, err = BuildSwitch(t.Context(), options)
	testkit.Mentions(t, err, "another process is writing")
	held.close()

	writeFile(t, filepath.Join(filepath.Dir(options.Out), ".out.tmp-ABCDEFGH", "train", "part-00000.parquet"), nil)
	options.SkipInvalid = true
	if d := build(t, options); d.Manifest.Records != (Records{Read: 30, Used: 29}) {
		t.Errorf("got %+v", d.Manifest.Records)
	}
	if left := testkit.Must(os.ReadDir(filepath.Dir(options.Out))); len(left) != 1 || exists(held.path) {
		t.Errorf("left %v", left)
	}
}
