package dataset

import (
	"context"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
)

// An entry is what one source says of one image.
type entry struct {
	*source.Image
	spec     *source.Spec
	ids      []digest
	first    *entry // of those on the same image
	borrowed bool   // its boxes are another source's
	refused  bool   // its records have been counted as rejected
	queries  []query

	usable, showsTiny bool // to templates
}

// records returns how many of the records read it stands for: its questions, or else itself.
func (e *entry) records() int { return max(len(e.queries), 1) }

// isBare reports whether it has words about its image, and nothing else.
func (e *entry) isBare() bool {
	return e.Width == 0 || (len(e.Instances) == 0 && e.Exhaustive == nil && len(e.Queries) == 0)
}

// readEntries reads the sources and the exclusions, and joins what they say of each image.
func (j *job) readEntries(ctx context.Context) ([]*entry, error) {
	var entries []*entry
	for i := range j.Sources {
		images, problems, err := j.Sources[i].ReadImages(ctx, j.Log)
		if err != nil {
			return nil, err
		}
		j.rejectUnread(problems...)
		for n := range images {
			e := &entry{Image: &images[n], spec: &j.Sources[i], ids: idKeys(images[n].AllIDs()...)}
			j.guard.ids.join(e.ids)
			entries = append(entries, e)
		}
	}
	if err := j.readExclusions(ctx); err != nil {
		return nil, err
	}
	if err := j.bindMarks(ctx, entries); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(j.link(entries), func(e *entry) bool { return e.spec.LendsOnly }), nil
}

// link gives bare entries the boxes that another source has for their image, and gives that source their captions.
// A source's bare entries on one image become one.
func (j *job) link(entries []*entry) []*entry {
	type key struct {
		id   digest
		file source.ImageFile
	}
	same := make(map[key][]*entry, len(entries))
	keyOf := func(e *entry) key {
		if len(e.ids) > 0 {
			return key{id: j.guard.ids.leader(e.ids[0])}
		}
		return key{file: source.ImageFile{Root: e.Root, Name: e.Name}}
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool {
		k := keyOf(e)
		for _, earlier := range same[k] {
			if earlier.spec == e.spec && earlier.isBare() && e.isBare() {
				earlier.Queries, earlier.Captions = append(earlier.Queries, e.Queries...), append(earlier.Captions, e.Captions...)
				return true
			}
		}
		same[k] = append(same[k], e)
		e.first = same[k][0]
		return false
	})
	for _, e := range entries {
		if !e.isBare() {
			continue
		}
		for _, lender := range same[keyOf(e)] {
			if lender.borrowed || !slices.ContainsFunc(lender.Instances, isCountable) {
				continue
			}
			lender.Captions = append(lender.Captions, e.Captions...)
			if !e.borrowed && len(e.Queries) > 0 {
				e.ImageFile, e.Width, e.Height = lender.ImageFile, lender.Width, lender.Height
				e.Instances, e.Exhaustive, e.borrowed = lender.Instances, lender.Exhaustive, true
			}
		}
	}
	return entries
}

func isCountable(i source.Instance) bool { return !i.Stuff }
