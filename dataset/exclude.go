package dataset

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// A benchmark is the images that are to be kept out.
type benchmark struct {
	ids   [][]string           // each list names one image
	files [][]source.ImageFile // the places where each image may be
}

// readExclusions has the guard bar the images of every benchmark. It must know the sources' ids by then.
func (j *job) readExclusions(ctx context.Context) error {
	var all benchmark
	for _, text := range j.Exclude {
		if err := j.readBenchmark(ctx, text, &all); err != nil {
			return fmt.Errorf("cannot exclude %s: %w", text, err)
		}
	}
	for _, ids := range all.ids {
		j.guard.ids.join(idKeys(ids...))
	}
	for _, ids := range all.ids {
		j.guard.bind(excluded, j.guard.leaders(idKeys(ids...))...)
	}
	files := slices.Concat(all.files...)
	sound, err := j.bindFiles(ctx, "Reading excluded images", files, func(int) fate { return excluded })
	if err != nil {
		return err
	}
	unknown := 0
	for _, places := range all.files {
		if name := places[0].Name; !slices.Contains(sound[:len(places)], true) && source.NameID(name) == "" {
			j.guard.bind(excluded, nameKey(name))
			unknown++
		}
		sound = sound[len(places):]
	}
	if unknown > 0 {
		j.logf("Note: %d excluded images were not found, and are known by name only. Exclude their folder too, to catch renamed copies.", unknown)
	}
	return nil
}

func (j *job) readBenchmark(ctx context.Context, text string, into *benchmark) error {
	j.guard.bars = true
	_, missing := os.Stat(text)
	switch ending := strings.ToLower(filepath.Ext(text)); {
	case missing != nil && strings.Contains(text, "="):
		spec, err := source.ParseSpec(text)
		if err != nil {
			return err
		}
		return j.readBenchmarkSource(ctx, spec, into)
	case missing == nil && (ending == ".p" || ending == ".pkl"):
		return j.readBenchmarkSource(ctx, source.Spec{Format: "refcoco", Path: text}, into)
	}
	mentions, err := source.ReadMentions(ctx, text)
	if err != nil {
		return err
	}
	for _, id := range mentions.IDs {
		into.ids = append(into.ids, []string{id})
	}
	for _, name := range mentions.Names {
		into.files = append(into.files, j.placesOf(source.ImageFile{Root: filepath.Dir(text), Name: name}))
	}
	for data, err := range mentions.Embedded {
		if err != nil {
			return err
		}
		j.bindFile(excluded, j.checkBytes(text, data))
	}
	return nil
}

// readBenchmarkSource takes a source's val and test images if it marks any, and otherwise all.
func (j *job) readBenchmarkSource(ctx context.Context, spec source.Spec, into *benchmark) error {
	if spec.Images == "" {
		spec.Images = j.manifest.ImageRoot
	}
	images, problems, err := spec.ReadImages(ctx, j.Log)
	if j.rejectUnread(problems...); len(problems) > 0 && j.SkipInvalid {
		j.logf("Note: %s has bad records, whose images may not be excluded.", spec.Path)
	}
	marks := slices.ContainsFunc(images, func(image source.Image) bool { return image.Mark != source.Unmarked })
	for _, image := range images {
		if !marks || image.Mark != source.Unmarked {
			into.ids, into.files = append(into.ids, image.AllIDs()), append(into.files, j.placesOf(image.ImageFile))
		}
	}
	return err
}

// placesOf returns where a benchmark's image may be: where it says, and if it is not there, in any source's folder.
func (j *job) placesOf(file source.ImageFile) []source.ImageFile {
	if filepath.IsAbs(file.Name) {
		file.Root = filepath.Dir(file.Name)
	}
	places := []source.ImageFile{file}
	if _, missing := j.finder.Find(file); missing == nil {
		return places
	}
	for _, spec := range j.Sources {
		if file.Root = spec.Images; !slices.Contains(places, file) {
			places = append(places, file)
		}
	}
	return places
}

// bindFiles gives fates to the content of those files that are sound, and reports which are.
func (j *job) bindFiles(ctx context.Context, title string, files []source.ImageFile, fateOf func(i int) fate) ([]bool, error) {
	if len(files) == 0 {
		return nil, nil
	}
	j.guard.bars = true
	bar := progress.New(j.Log, title, int64(len(files)))
	defer bar.Close()
	checked, err := j.checkFiles(ctx, bar, len(files), func(i int) *checkedFile { return j.checkFile(files[i]) })
	sound := make([]bool, len(checked))
	for i, file := range checked {
		sound[i] = j.bindFile(fateOf(i), file)
	}
	return sound, err
}

func (j *job) bindFile(f fate, file *checkedFile) bool {
	if file.fault == nil {
		j.guard.learn(file)
		j.guard.bind(f, file.digest)
	}
	return file.fault == nil
}

// bindMarks keeps what the sources mark as val or test out of training. Test images are not used at all.
// It then reads every file that has a fate by its mark, id or name, so that renamed copies share that fate.
func (j *job) bindMarks(ctx context.Context, entries []*entry) error {
	for _, e := range entries {
		if f := j.markOf(e); f != undecided {
			j.guard.bind(f, j.guard.leaders(e.ids)...)
		}
	}
	var files []source.ImageFile
	fates := map[source.ImageFile]fate{}
	for _, e := range entries {
		if f := max(j.markOf(e), j.guard.fateByName(e.Name, e.ids)); f > fates[e.ImageFile] {
			files, fates[e.ImageFile] = append(files, e.ImageFile), f
		}
	}
	_, err := j.bindFiles(ctx, "Reading held-out images", files, func(i int) fate { return fates[files[i]] })
	return err
}

func (j *job) markOf(e *entry) fate {
	switch {
	case e.Mark == source.Unmarked || j.IgnoreSplits:
		return undecided
	case e.Mark == source.Val && j.ValShare > 0:
		return validated
	}
	return heldOut
}
