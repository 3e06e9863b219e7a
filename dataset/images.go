package dataset

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// checkedFile is the outcome of finding an image and reading all of it.
type checkedFile struct {
	path     string
	digest   digest
	header   picture.Header
	likeness picture.Likeness
	fault    *source.Problem // with no origin; nil when the image is sound
}

// problem blames the record that named the file, when the file is not sound.
func (f *checkedFile) problem(origin source.Origin) *source.Problem {
	if f.fault == nil {
		return nil
	}
	return origin.Reject(f.fault.Reason, "%s", f.fault.Detail)
}

// checkFiles checks images on all cores, and shows the sound ones to the guard.
func (j *job) checkFiles(ctx context.Context, bar *progress.Bar, count int, check func(i int) *checkedFile) ([]*checkedFile, error) {
	checked := make([]*checkedFile, count)
	err := progress.ForEach(ctx, nil, "", checked, func(i int, _ *checkedFile) {
		checked[i] = check(i)
		bar.Add(1)
	})
	if err != nil {
		return nil, err
	}
	if j.ValShare > 0 || j.guard.bars {
		for _, file := range checked {
			j.guard.learn(file)
		}
	}
	return checked, nil
}

// readFile finds an image and returns its bytes.
func (j *job) readFile(file source.ImageFile) (path string, data []byte, fault *source.Problem) {
	if path, fault = j.finder.Find(file); fault != nil {
		return "", nil, fault
	}
	data, err := picture.ReadFile(path)
	if err != nil {
		return "", nil, source.Origin{}.Reject(source.UnreadableImage, "%s: %v", path, err)
	}
	return path, data, nil
}

func (j *job) checkFile(file source.ImageFile) *checkedFile {
	path, data, fault := j.readFile(file)
	if fault != nil {
		return &checkedFile{fault: fault}
	}
	return j.checkBytes(path, data)
}

// checkRecord is what a resumed job remembers of a sound image.
type checkRecord struct {
	Width, Height, Orientation int32
	Likeness                   picture.Likeness
}

func (j *job) checkBytes(path string, data []byte) *checkedFile {
	f, kept := &checkedFile{path: path, digest: sha256.Sum256(data)}, checkRecord{}
	if stored, known := j.resume.recall(f.digest); known && len(stored) == binary.Size(kept) {
		_, _ = binary.Decode(stored, binary.LittleEndian, &kept)
		f.header, f.likeness = picture.Header{Width: int(kept.Width), Height: int(kept.Height), Orientation: int(kept.Orientation)}, kept.Likeness
		return f
	}
	var err error
	if f.header, f.likeness, err = picture.Examine(data); err != nil {
		return &checkedFile{fault: source.Origin{}.Reject(source.UnreadableImage, "%s: %v", path, err)}
	}
	stored, _ := binary.Append(nil, binary.LittleEndian, checkRecord{int32(f.header.Width), int32(f.header.Height), int32(f.header.Orientation), f.likeness})
	j.resume.keep(f.digest, stored)
	return f
}
