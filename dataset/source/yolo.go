package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// A yoloPair is an image and its label file. Either may be missing.
type yoloPair struct {
	photo  string // with no extension, if only a label file names it
	labels string
	mark   Mark
}

// yoloTree pairs up the files of a dataset.
type yoloTree struct {
	*input
	root    string
	pairs   []*yoloPair
	byPhoto map[string]*yoloPair
	byLabel map[string]*yoloPair
	folders map[string][]string // the label files in each folder that was searched
	labels  map[string]string   // the same files, by their paths as they are and in lower case
}

// readYOLO reads a dataset in Ultralytics' layout, from its YAML file.
func readYOLO(in *input) ([]Image, error) {
	config, err := in.yoloConfig()
	tree := &yoloTree{input: in, root: config.root(in.Path), byPhoto: map[string]*yoloPair{},
		byLabel: map[string]*yoloPair{}, folders: map[string][]string{}, labels: map[string]string{}}
	if err == nil {
		err = tree.addSplits(config)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Path, err)
	}
	labelled, classes := map[Mark]bool{}, map[string]bool{}
	for _, pair := range tree.pairs {
		labelled[pair.mark] = labelled[pair.mark] || pair.labels != ""
	}
	for _, name := range config.Names {
		classes[name] = true
	}
	return readEach(in, tree.pairs, func(pair *yoloPair) (Image, *Problem) {
		image := Image{Origin: wholeFile(cmp.Or(pair.labels, pair.photo)), Mark: pair.mark}
		if labelled[pair.mark] { // a test split often comes without its labels
			image.Exhaustive = classes
		}
		problem := in.photoAmong(&image, tree.places(pair.photo)...)
		if problem == nil {
			problem = in.measure(&image)
		}
		if problem == nil && pair.labels != "" {
			problem = config.addRows(in, &image)
		}
		return image, problem
	})
}

func (t *yoloTree) addSplits(config yoloConfig) error {
	var train []string
	for mark, names := range []yoloPaths{Unmarked: config.Train, Val: config.Val, Test: config.Test} {
		for _, name := range names {
			path, add := yoloLocate(name, t.root), t.addFolder
			switch {
			case path == "" && Mark(mark) == Unmarked:
				return fmt.Errorf("train: %s is not in %s", name, t.root)
			case path == "" || slices.Contains(train, path):
				continue
			case Mark(mark) == Unmarked:
				train = append(train, path)
			}
			if isFile(path) {
				add = t.addList
			}
			if err := add(path, Mark(mark)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	if len(t.byLabel) == 0 {
		return errors.New("train, val and test lead to no label file; that of images/train/a.jpg is labels/train/a.txt")
	}
	return nil
}

func (t *yoloTree) addFolder(folder string, mark Mark) error {
	labelFolder := yoloLabelFolder(folder)
	labels, err := t.labelsUnder(labelFolder)
	if err != nil {
		return err
	}
	photos, err := t.filesUnder(folder, IsImageName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, photo := range photos {
		if err := t.addPhoto(photo, mark); err != nil {
			return err
		}
	}
	for _, path := range labels {
		photo := filepath.Join(folder, strings.TrimPrefix(filepath.Dir(path), labelFolder), bareName(path))
		t.add(cmp.Or(t.byLabel[path], &yoloPair{photo: photo, labels: path}), mark)
	}
	return nil
}

func (t *yoloTree) addList(list string, mark Mark) error {
	lines, err := t.labelLines(list)
	if err != nil {
		return err
	}
	located := map[string]string{}
	for i, line := range lines {
		if line == "" {
			continue
		}
		if !IsImageName(line) {
			t.reject(Origin{list, fmt.Sprintf("line %d", i+1)}.Reject(Malformed, "%.80q is not the path of an image", line))
			continue
		}
		folder, name := filepath.Split(slashed(line))
		if located[folder] == "" {
			located[folder] = cmp.Or(yoloLocate(folder, filepath.Dir(list), t.root), yoloReadings(t.root, folder)[0])
		}
		if err := t.addPhoto(filepath.Join(located[folder], name), mark); err != nil {
			return err
		}
	}
	return nil
}

func (t *yoloTree) addPhoto(photo string, mark Mark) error {
	folder := yoloLabelFolder(filepath.Dir(photo))
	_, err := t.labelsUnder(folder)
	path := filepath.Join(folder, bareName(photo)+".txt")
	t.add(cmp.Or(t.byPhoto[photo], &yoloPair{photo: photo, labels: cmp.Or(t.labels[path], t.labels[strings.ToLower(path)])}), mark)
	return err
}

// add lists a pair once, under the strongest mark that it is given.
func (t *yoloTree) add(pair *yoloPair, mark Mark) {
	pair.mark = max(pair.mark, mark)
	if t.byPhoto[pair.photo] == nil {
		t.byPhoto[pair.photo], t.pairs = pair, append(t.pairs, pair)
	}
	if pair.labels != "" {
		t.byLabel[pair.labels] = pair
	}
}

// labelsUnder lists and indexes the label files in a folder, which need not be there.
func (t *yoloTree) labelsUnder(folder string) ([]string, error) {
	if paths, known := t.folders[folder]; known {
		return paths, nil
	}
	paths, err := t.filesUnder(folder, func(name string) bool { return endingIn(".txt")(name) && !strings.EqualFold(name, "classes.txt") })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, path := range paths {
		lower := strings.ToLower(path)
		t.labels[lower] = cmp.Or(t.labels[lower], path)
		t.labels[path] = path
	}
	t.folders[folder] = paths
	return paths, nil
}

// places lists where a photo may be: where the layout has it, or by its stem in the source's folder of images.
func (t *yoloTree) places(photo string) []ImageFile {
	folder, name := filepath.Dir(photo), filepath.Base(photo)
	own := ImageFile{Root: folder, Name: name}
	if relative, err := filepath.Rel(t.root, photo); err == nil && filepath.IsLocal(relative) {
		own = ImageFile{Root: t.root, Name: relative}
	}
	if filepath.Base(folder) == "images" { // as in train/images
		folder = filepath.Dir(folder)
	}
	return []ImageFile{own, {Root: t.Images, Name: stem(name), Folder: filepath.Base(folder)}}
}
