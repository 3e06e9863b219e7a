package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// randomImages gives each image two large objects, and every third a tiny one. Cats are the commonest.
func randomImages(count int) [][]source.Instance {
	rng := rand.New(rand.NewPCG(1, 0))
	images := make([][]source.Instance, count)
	for i := range images {
		classes := shuffled(rng, []string{"cat", "cat", "cat", "dog", "cup", "skis", "apple", "bus"})
		images[i] = []source.Instance{instance(classes[0], 5, 2, 40, 40), instance(classes[1], 150, 55, 40, 40)}
		if i%3 == 0 {
			images[i] = append(images[i], instance(classes[2], 100, 50, 8, 8))
		}
	}
	return images
}

// checkBalance requires that even a reader who memorized every question's commoner label would be
// near chance. That bounds the skew of class names and of wordings too.
func checkBalance(t *testing.T, examples []Example, most float64) {
	t.Helper()
	lead, refusals := map[string]int{}, 0
	for _, example := range examples {
		if question := example.Messages[0].Text(); example.Kind.Refuses() {
			lead[question]++
			refusals++
		} else {
			lead[question]--
		}
	}
	unpaired := 0
	for _, difference := range lead {
		unpaired += max(difference, -difference)
	}
	if accuracy := 0.5 + float64(unpaired)/float64(2*len(examples)); accuracy > most {
		t.Errorf("%d of %d rows refuse, and the question alone predicts %.1f%%", refusals, len(examples), 100*accuracy)
	}
}

// checkGrouping requires unique ids, and each image's rows together and distinct.
func checkGrouping(t *testing.T, examples []Example) {
	t.Helper()
	seen := map[string]bool{}
	for i, example := range examples {
		path := example.Images[0].Path
		asked := path + example.Messages[0].Text()
		if seen[example.ID] || seen[asked] || (seen[path] && examples[i-1].Images[0].Path != path) {
			t.Fatalf("row %s is repeated or apart from its image's rows", example.ID)
		}
		seen[example.ID], seen[asked], seen[path] = true, true, true
	}
}

func TestSwitchIsBalanced(t *testing.T) {
	d := build(t, annotate(t, randomImages(120)...))
	examples := readAll(t, d, Train)
	checkBalance(t, examples, 0.53)
	checkGrouping(t, examples)
	if counts := d.Manifest.Counts[Train]; len(examples) != 960 || counts.Rows != 960 || counts.Kinds[Positive] != 480 || counts.Kinds[Tiny] < 60 {
		t.Errorf("got %d rows, counted as %+v", len(examples), counts)
	}
}

func TestSwitchGivesExactRowCounts(t *testing.T) {
	options := annotate(t, randomImages(40)...)
	options.ValShare = 0.1
	for rows, images := range map[int]int{1: 1, 2: 2, 7: 2, 33: 8, 160: 40, 901: 40} {
		options.Rows = rows
		counts := build(t, options).Manifest.Counts
		if counts[Train].Rows+counts[Val].Rows != rows || counts[Train].Images+counts[Val].Images != images {
			t.Errorf("%d rows on %d images: got %+v", rows, images, counts)
		}
	}
}

func TestSwitchKeepsATinyClassThatIsNeverLarge(t *testing.T) {
	options := annotate(t, []source.Instance{instance("desk", 0, 0, 90, 90), instance("pin", 120, 20, 5, 5)})
	examples := readAll(t, build(t, options), Train)
	want := "unclear: pin.\nThe pin is most likely to appear to the right of the desk."
	if !slices.ContainsFunc(examples, func(e Example) bool { return e.Kind == Tiny && strings.HasSuffix(e.Messages[1].Text(), want) }) {
		t.Errorf("no tiny row in %v", examples)
	}
}

func TestIdenticalFilesShareASplit(t *testing.T) {
	options := annotate(t, randomImages(12)...)
	for i := range 12 {
		writeFile(t, filepath.Join(options.Images, fmt.Sprintf("%d.png", i)), blankPNG(t, i%3))
	}
	options.ValShare, options.EmbedImages = 0.01, true
	d := build(t, options)
	val := readAll(t, d, Val)
	if d.Manifest.Counts[Val].Images != 4 {
		t.Fatalf("got %+v, want the four copies of one image in val", d.Manifest.Counts)
	}
	for _, example := range readAll(t, d, Train) {
		if bytes.Equal(example.Images[0].Bytes, val[0].Images[0].Bytes) {
			t.Fatalf("%s is in both splits", example.ID)
		}
	}
}

func TestBadImagesAreListedOrReplaced(t *testing.T) {
	options := annotate(t, randomImages(12)...)
	whole := blankPNG(t, 0)
	testkit.Check(os.Remove(filepath.Join(options.Images, "0.png")))
	writeFile(t, filepath.Join(options.Images, "1.png"), whole[:len(whole)/2])
	writeFile(t, filepath.Join(options.Images, "2.png"), nil)

	_, err := BuildSwitch(t.Context(), options)
	if invalid, ok := errors.AsType[*InvalidError](err); !ok || len(invalid.Problems) != 3 || exists(options.Out) {
		t.Fatalf("got %v, want three problems and no output", err)
	}
	options.SkipInvalid = true
	if got := build(t, options).Manifest.Rejected; got[source.MissingImage] != 1 || got[source.UnreadableImage] != 2 {
		t.Errorf("rejected %v", got)
	}
	options.Rows = 36
	if got := build(t, options).Manifest.Counts[Train]; got.Rows != 36 || got.Images != 9 {
		t.Errorf("got %+v, want all nine sound images", got)
	}
}

func TestBoxesFollowEXIF(t *testing.T) {
	drawn := instance("cat", 2, 1, 8, 4)
	for _, test := range []struct {
		name   string
		header picture.Header
		want   *Box // nil for a size mismatch
	}{
		{"drawn upright", picture.Header{Width: 40, Height: 20, Orientation: 6}, &drawn.Box},
		{"drawn on the stored pixels", picture.Header{Width: 20, Height: 40, Orientation: 6}, &Box{X0: 15, Y0: 2, X1: 19, Y1: 10}},
		{"swapped with no turn", picture.Header{Width: 20, Height: 40, Orientation: 3}, nil},
		{"resized", picture.Header{Width: 80, Height: 40, Orientation: 1}, nil},
	} {
		got, problem := newPhoto(&entry{Image: &source.Image{Width: 40, Height: 20, Instances: []source.Instance{drawn}}}, &checkedFile{header: test.header})
		if (problem != nil) != (test.want == nil) || (problem == nil && (got.Instances[0].Box != *test.want || got.Width != test.header.Width)) {
			t.Errorf("%s: got %+v, %v", test.name, got, problem)
		}
	}
}
