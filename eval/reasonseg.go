package eval

import (
	"os"
	"path/filepath"

	"github.com/fovea-vlm/fovea/dataset/source"
)

var reasonSeg = &Benchmark{
	Name: "reasonseg", Title: "ReasonSeg", Metric: "gIoU", MaxTokens: 128, Segments: true,
	split: "val", load: loadReasonSeg, grade: gradeMask, ideal: idealMask, parts: maskParts,
}

// loadReasonSeg asks each image's first text. It needs the photos even to score, since nothing else gives their sizes.
func loadReasonSeg(l *loader) error {
	for _, path := range l.References {
		if _, err := os.Stat(filepath.Join(path, l.wantedSplit())); err == nil {
			path = filepath.Join(path, l.wantedSplit())
		}
		images, err := l.readAnnotated(source.Spec{Format: l.Name, Path: path, Images: l.Images})
		if err != nil {
			return err
		}
		for _, image := range images {
			query := image.Queries[0]
			it, err := maskItem(&image, query)
			if err != nil {
				return err
			}
			it.id, it.split, it.groups = bareName(image.File), folderName(image.File), []string{"short query"}
			if query.Kind == source.Reasons {
				it.groups[0] = "long query"
			}
			it.pictures = []picture{{name: image.Name, folder: filepath.Join(image.Root, image.Folder)}}
			l.keep(it)
		}
	}
	return nil
}
