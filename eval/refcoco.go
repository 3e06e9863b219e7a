package eval

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/table"
)

var (
	refCOCO     = referring("refCOCO", "unc")
	refCOCOPlus = referring("refCOCO+", "unc")
	refCOCOg    = referring("refCOCOg", "umd")
)

// referring describes one of the refCOCO sets, whose photos the papers split by the given scheme.
func referring(title, scheme string) *Benchmark {
	name, pickle := strings.ToLower(title), "refs("+scheme+").p"
	return &Benchmark{
		Name: name, Title: title, Metric: "cIoU", MaxTokens: 128, Segments: true,
		layouts: [][]string{{pickle}, {name + "/" + pickle}, {name + "_*.json"}},
		split:   "val", imageFolders: []string{"..", "../images/mscoco/images"},
		load: loadReferring, grade: gradeMask, ideal: idealMask, headline: cumulativeIoU, parts: maskParts,
	}
}

// loadReferring takes a pickle or flattened rows, and the COCO file that has their masks. Every sentence is a question.
func loadReferring(l *loader) error {
	isInstances := func(path string) bool { return strings.Contains(strings.ToLower(filepath.Base(path)), "instances") }
	others := slices.DeleteFunc(slices.Clone(l.References), isInstances)
	if len(others) == 0 || len(l.References) > 2 {
		return fmt.Errorf("%s takes its refs as one reference, and COCO's instances as a second unless they lie beside them", l.Title)
	}
	files, err := l.files(others[0], l.layouts...)
	switch {
	case err != nil:
		return err
	case len(files) > 1:
		return fmt.Errorf("%s has no one file of the split %q; name one of %s", others[0], l.wantedSplit(), strings.Join(files, ", "))
	case table.IsParquetName(files[0]):
		return fmt.Errorf("%s: Hugging Face's tables are for boxes and captions; masks need refs(*).p and instances.json", files[0])
	}
	instances := slices.Concat(slices.DeleteFunc(slices.Clone(l.References), func(path string) bool { return path == others[0] }),
		glob(filepath.Dir(files[0]), "instances*.json"))
	if len(instances) == 0 {
		return fmt.Errorf("%s has no masks; add COCO's instances file with a second --references", files[0])
	}
	images, err := l.readAnnotated(source.Spec{Format: l.Name, Path: files[0], With: instances[0]})
	if err != nil {
		return err
	}
	for _, image := range images {
		for i, query := range image.Queries {
			if query.Split != "" && plainSplit(query.Split) != l.wantedSplit() {
				continue
			}
			it, err := maskItem(&image, query)
			if err != nil {
				return err
			}
			it.id, it.split = cmp.Or(query.ID, fmt.Sprintf("%s/%d", bareName(image.Name), i+1)), query.Split
			it.pictures = []picture{{name: image.Name, folder: filepath.Dir(instances[0])}}
			l.keep(it)
		}
	}
	return nil
}
