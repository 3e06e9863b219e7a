package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestFind(t *testing.T) {
	root := t.TempDir()
	testkit.Check(os.Mkdir(filepath.Join(root, "val2017"), 0o777))
	for _, name := range []string{"val2017/a.png", "val2017/000000000009.jpg", "B.JPG", "c.jpg", "c.png"} {
		testkit.Check(os.WriteFile(filepath.Join(root, name), nil, 0o666))
	}
	var finder Finder
	for file, want := range map[ImageFile]string{
		{Name: "a.png", Folder: "val2017"}:      "val2017/a.png",
		{Name: `val2017\a.png`}:                 "val2017/a.png",
		{Name: `C:\data\val2017\a.png`}:         "val2017/a.png",
		{Name: root + "/val2017/a.png"}:         "val2017/a.png",
		{Name: "COCO_val2014_000000000009.jpg"}: "val2017/000000000009.jpg",
		{Name: "b.jpg"}:                         "B.JPG",
		{Name: "b"}:                             "B.JPG",
		{Name: "b.png"}:                         string(MissingImage),
		{Name: "c"}:                             string(AmbiguousImage),
		{Name: "a.png", Folder: ".."}:           string(MissingImage),
		{Name: "../a.png"}:                      string(OutsideFolder),
		{Name: root + "-other/a.png"}:           string(OutsideFolder),
	} {
		file.Root = root
		path, problem := finder.Find(file)
		if problem != nil && string(problem.Reason) != want || problem == nil && path != filepath.Join(root, want) {
			t.Errorf("%v: got %q, %v, want %s", file, path, problem, want)
		}
	}
}

func TestFindStaysWithinTheRootFromADrive(t *testing.T) {
	parent := t.TempDir()
	testkit.Check(os.WriteFile(filepath.Join(parent, "a.jpg"), nil, 0o666))
	if path, problem := new(Finder).Find(ImageFile{Root: filepath.Join(parent, "images"), Name: `C:\..\a.jpg`}); problem == nil {
		t.Errorf("found %s", path)
	}
}

func TestParseSpec(t *testing.T) {
	for text, want := range map[string]Spec{
		"COCO=a,b.json": {Format: "coco", Path: "a,b.json"},
		"gqa=q.json,with=g.json, images=i,weight=1.5": {Format: "gqa", Path: "q.json", With: "g.json", Images: "i", Weight: 1.5},
		"coco=a.json,weight=0":                        {Format: "coco", Path: "a.json", LendsOnly: true},
	} {
		if got, err := ParseSpec(text); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"coco=a,weight=-1": "0 or more", "coco=a,weight=nan": "0 or more", "coco=a,wieght=1": `unknown setting "wieght"`} {
		_, err := ParseSpec(text)
		testkit.Mentions(t, err, want)
	}
}
