package source

import (
	"context"
	"io"
	"slices"

	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/textfile"
)

// An input is one source that is being read. It holds the steps that readers share.
type input struct {
	Spec
	ctx      context.Context
	log      io.Writer
	finder   Finder
	problems []Problem
}

// reject lists a bad record, and reports whether there was one.
func (in *input) reject(problem *Problem) bool {
	if problem != nil {
		in.problems = append(in.problems, *problem)
	}
	return problem != nil
}

// file names an image in the source's folder of images.
func (in *input) file(name string) ImageFile { return ImageFile{Root: in.Images, Name: name} }

// text hands a file to read as UTF-8. Errors name the file.
func (in *input) text(path string, read func(text io.Reader) error) error {
	return textfile.Read(in.ctx, path, read)
}

// readEach makes an image of each item, on all cores and in order. It lists and leaves out the bad ones.
func readEach[T any](in *input, items []T, read func(item T) (Image, *Problem)) ([]Image, error) {
	images, problems := make([]Image, len(items)), make([]*Problem, len(items))
	err := progress.ForEach(in.ctx, in.log, "Reading "+in.Format, items, func(i int, item T) { images[i], problems[i] = read(item) })
	sound := images[:0]
	for i, image := range images {
		if !in.reject(problems[i]) {
			sound = append(sound, image)
		}
	}
	return slices.Clip(sound), err
}

// measure gives an image the upright size in its file's header, for formats that record none.
// It is safe for concurrent use.
func (in *input) measure(image *Image) *Problem {
	path, problem := in.finder.Find(image.ImageFile)
	if problem != nil {
		problem.Origin = image.Origin
		return problem
	}
	header, err := picture.MeasureFile(path)
	if err != nil {
		return image.Reject(UnreadableImage, "%s: %v", path, err)
	}
	image.Width, image.Height = header.Width, header.Height
	return nil
}
