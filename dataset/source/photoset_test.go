package source

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// scatter writes files into a new folder.
func scatter(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		testkit.Check(os.MkdirAll(filepath.Dir(path), 0o777))
		testkit.Check(os.WriteFile(path, []byte(content), 0o666))
	}
	return folder
}

func greyPhoto(width, height int) string {
	var file bytes.Buffer
	testkit.Check(png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
	return file.String()
}

// expectGathered reads a source, and compares its images and its problems, each as "record: reason".
func expectGathered(t *testing.T, spec Spec, want []Image, wantProblems ...string) []Image {
	t.Helper()
	images, problems, err := spec.ReadImages(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	loosely := cmp.Options{cmpopts.IgnoreTypes(Origin{}, Outline{}), cmpopts.IgnoreFields(ImageFile{}, "Root"), cmpopts.EquateEmpty()}
	if diff := cmp.Diff(want, images, loosely); diff != "" {
		t.Errorf("%s: %s", spec.Path, diff)
	}
	var listed []string
	for _, problem := range problems {
		listed = append(listed, problem.Record+": "+string(problem.Reason))
	}
	if diff := cmp.Diff(wantProblems, listed); diff != "" {
		t.Errorf("%s: %s", spec.Path, diff)
	}
	return images
}

func expectUnusable(t *testing.T, spec Spec, phrases ...string) {
	t.Helper()
	_, _, err := spec.ReadImages(t.Context(), nil)
	testkit.Mentions(t, err, phrases...)
}

// tally counts what a source without problems holds: images, instances, queries and targets.
func tally(t *testing.T, spec Spec) (counts [4]int) {
	t.Helper()
	images, problems, err := spec.ReadImages(t.Context(), nil)
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	for _, image := range images {
		counts[0], counts[1], counts[2] = counts[0]+1, counts[1]+len(image.Instances), counts[2]+len(image.Queries)
		for _, query := range image.Queries {
			counts[3] += len(query.Targets)
		}
	}
	return counts
}

func TestSolidBoxesAreThePixelsWithinThePhoto(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.SliceOfN(rapid.IntRange(-6, 12), 4, 4).Draw(t, "box")
		want := image.Rectangle{Min: image.Pt(v[0], v[1]), Max: image.Pt(v[0]+v[2], v[1]+v[3])}.Intersect(image.Rect(0, 0, 8, 5))
		origin, photo := Origin{Record: "object"}, Image{Width: 8, Height: 5}
		got, problem := photo.clipSolid(origin, sizedBox(float64(v[0]), float64(v[1]), float64(v[2]), float64(v[3])))
		if want.Empty() != (problem != nil) || problem == nil && got != geom.Of(want) || problem != nil && problem.Origin != origin {
			t.Errorf("got %v, %v, want %v", got, problem, want)
		}
	})
}
