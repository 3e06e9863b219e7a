package dataset

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// checkedFile is the outcome of finding an image and decoding all of it.
type checkedFile struct {
	path   string
	digest digest
	header picture.Header

	reason source.Reason // empty when the image is sound
	err    error
}

// problem blames the record that named the file, when the file is not sound.
func (f checkedFile) problem(origin source.Origin) *source.Problem {
	if f.err == nil {
		return nil
	}
	return origin.Reject(f.reason, "%s: %v", f.path, f.err)
}

// checkFiles decodes images on all cores.
func (j *job) checkFiles(ctx context.Context, files []source.ImageFile) ([]checkedFile, error) {
	checked := make([]checkedFile, len(files))
	return checked, progress.ForEach(ctx, j.Log, "Checking images", files, func(i int, file source.ImageFile) {
		checked[i] = checkFile(j.manifest.ImageRoot, file)
	})
}

func checkFile(root string, file source.ImageFile) checkedFile {
	path, inside := locate(root, file)
	if !inside {
		return checkedFile{path: file.Name, reason: source.OutsideFolder, err: errors.New("not within " + root)}
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return checkedFile{path: path, reason: source.MissingImage, err: fs.ErrNotExist}
	}
	var header picture.Header
	if err == nil {
		header, err = picture.Check(data)
	}
	if err != nil {
		return checkedFile{path: path, reason: source.UnreadableImage, err: err}
	}
	return checkedFile{path: path, digest: sha256.Sum256(data), header: header}
}

// locate returns the path of an image, and reports whether its name stays within root.
func locate(root string, file source.ImageFile) (string, bool) {
	name := strings.ReplaceAll(file.Name, `\`, "/") // as tools on Windows write it
	if relative, err := filepath.Rel(root, name); err == nil {
		name = relative
	}
	if !filepath.IsLocal(name) {
		return "", false
	}
	direct, nested := filepath.Join(root, name), filepath.Join(root, file.Folder, name)
	if filepath.IsLocal(file.Folder) && !exists(direct) && exists(nested) {
		return nested, true
	}
	return direct, true
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A photo is an annotated image whose file was checked. Its size and boxes are upright.
type photo struct {
	source.Image
	view
	path   string
	digest digest
	turn   int           // the EXIF orientation that its annotations need, or 0 if they were drawn upright
	masks  map[int]*Mask // by instance, once drawn
}

// checkPhotos checks candidates in order until count of them are sound. Bad ones join the job's problems.
func (j *job) checkPhotos(ctx context.Context, candidates []source.Image, count int) ([]*photo, error) {
	var photos []*photo
	for len(photos) < count && len(candidates) > 0 {
		batch := candidates[:min(count-len(photos), len(candidates))]
		candidates = candidates[len(batch):]
		files := make([]source.ImageFile, len(batch))
		for i, image := range batch {
			files[i] = image.ImageFile
		}
		checked, err := j.checkFiles(ctx, files)
		if err != nil {
			return nil, err
		}
		for i, image := range batch {
			if sound, problem := newPhoto(image, checked[i]); problem != nil {
				j.problems = append(j.problems, *problem)
			} else {
				photos = append(photos, sound)
			}
		}
		if !j.SkipInvalid {
			break // any problem fails the job, so nothing needs replacing
		}
	}
	return photos, nil
}

// newPhoto compares an image's annotated size with its file's. Boxes are taken to be on the
// upright image, unless the size shows that they were drawn before its EXIF turn.
func newPhoto(image source.Image, file checkedFile) (*photo, *source.Problem) {
	if problem := file.problem(image.Origin); problem != nil {
		return nil, problem
	}
	upright, turn := file.header, 0
	switch {
	case image.Width == upright.Width && image.Height == upright.Height:
	case image.Width == upright.Height && image.Height == upright.Width && upright.Orientation >= 5:
		turn, image.Instances = upright.Orientation, slices.Clone(image.Instances)
		for i, instance := range image.Instances {
			image.Instances[i].Box = instance.Box.Upright(turn, float64(image.Width), float64(image.Height))
		}
		image.Width, image.Height = upright.Width, upright.Height
	default:
		return nil, image.Reject(source.SizeMismatch, "%s is %dx%d, but is annotated as %dx%d",
			file.path, upright.Width, upright.Height, image.Width, image.Height)
	}
	return &photo{Image: image, path: file.path, digest: file.digest, turn: turn}, nil
}
