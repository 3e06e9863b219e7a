package dataset

import (
	"context"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// A photo is an entry whose file was checked. Its size and boxes are upright.
type photo struct {
	entry
	view
	path   string
	digest digest
	split  Split
	turn   int           // the EXIF orientation that its annotations need, or 0 if they were drawn upright
	masks  map[int]*Mask // by instance, once drawn
	rows   func() []Example
}

// A candidate is an entry after its check: a photo, or else why it cannot be one.
type candidate struct {
	*entry
	photo   *photo
	problem *source.Problem
	barred  source.Reason
}

// checkEntries checks the entries' files, and gives each sound one its split.
func (b *builder) checkEntries(ctx context.Context, bar *progress.Bar, entries []*entry) ([]candidate, error) {
	candidates, drawn := make([]candidate, len(entries)), make([]Split, len(entries))
	files, err := b.checkFiles(ctx, bar, len(entries), func(i int) *checkedFile {
		c, file := candidate{entry: entries[i]}, b.checkFile(entries[i].ImageFile)
		if c.photo, c.problem = newPhoto(c.entry, file); c.problem == nil {
			c.photo.view, drawn[i] = look(c.photo.Image, b.encoderSize), b.splitOf(b.splitKey(c.entry, file.digest))
		}
		candidates[i] = c
		return file
	})
	for i, file := range files { // in order, since each may bind the later ones
		if c := &candidates[i]; c.problem == nil {
			c.photo.split, c.barred = b.guard.place(b.guard.kin(file, c.ids), drawn[i])
		}
	}
	return candidates, err
}

// accept reports whether a candidate is a photo that may be used, and otherwise accounts for its records.
func (b *builder) accept(c candidate) bool {
	switch {
	case c.refused:
	case c.problem != nil:
		b.reject(*c.problem, c.records())
	case c.barred != "":
		b.leaveOut(c.barred, c.records())
	default:
		return true
	}
	c.refused = true
	return false
}

// newPhoto compares an image's annotated size with its file's. Boxes are taken to be on the
// upright image, unless the size shows that they were drawn before its EXIF turn.
func newPhoto(e *entry, file *checkedFile) (*photo, *source.Problem) {
	if problem := file.problem(e.Origin); problem != nil {
		return nil, problem
	}
	p, upright := &photo{entry: *e, path: file.path, digest: file.digest}, file.header
	switch {
	case e.Width == upright.Width && e.Height == upright.Height:
		return p, nil
	case e.Width == 0:
	case e.Width == upright.Height && e.Height == upright.Width && upright.Orientation >= 5:
		p.turn = upright.Orientation
	default:
		return nil, e.Reject(source.SizeMismatch, "%s is %dx%d, but is annotated as %dx%d",
			file.path, upright.Width, upright.Height, e.Width, e.Height)
	}
	p.Image, p.queries = new(*e.Image), slices.Clone(e.queries)
	p.Width, p.Height, p.Instances = upright.Width, upright.Height, slices.Clone(e.Instances)
	for i, instance := range p.Instances {
		p.Instances[i].Box = instance.Box.Upright(p.turn, float64(e.Width), float64(e.Height))
	}
	for i, q := range p.queries {
		if q.Region != nil {
			p.queries[i].Region = new(q.Region.Upright(p.turn, float64(e.Width), float64(e.Height)))
		}
	}
	return p, nil
}
