package dataset

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"sync"
	"time"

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

var fileBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readFile finds an image, and lends its bytes to use.
func (j *job) readFile(file source.ImageFile, use func(path string, data []byte)) *source.Problem {
	path, fault := j.finder.Find(file)
	if fault != nil {
		return fault
	}
	buffer := fileBuffers.Get().(*bytes.Buffer)
	defer fileBuffers.Put(buffer)
	if err := picture.ReadFile(path, buffer); err != nil {
		return source.Origin{}.Reject(source.UnreadableImage, "%s: %v", path, err)
	}
	use(path, buffer.Bytes())
	return nil
}

// contentOf returns the digest of an image's file without decoding it, if it can be read.
func (j *job) contentOf(file source.ImageFile) (content digest, ok bool) {
	fault := j.readFile(file, func(_ string, data []byte) { content = sha256.Sum256(data) })
	return content, fault == nil
}

func (j *job) checkFile(file source.ImageFile) (checked *checkedFile) {
	if fault := j.readFile(file, func(path string, data []byte) { checked = j.checkBytes(path, data) }); fault != nil {
		return &checkedFile{fault: fault}
	}
	return checked
}

// worthKeeping is the time above which a check is slower to make again than to store.
var worthKeeping = 250 * time.Microsecond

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
	started := time.Now()
	if f.header, f.likeness, err = picture.Examine(data); err != nil {
		return &checkedFile{fault: source.Origin{}.Reject(source.UnreadableImage, "%s: %v", path, err)}
	}
	if time.Since(started) < worthKeeping {
		return f
	}
	stored, _ := binary.Append(nil, binary.LittleEndian, checkRecord{int32(f.header.Width), int32(f.header.Height), int32(f.header.Orientation), f.likeness})
	j.resume.keep(f.digest, stored)
	return f
}
