package dataset

import (
	"cmp"
	"context"
	"path/filepath"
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
	entries = mergeBare(entries)
	j.link(entries)
	return slices.DeleteFunc(entries, func(e *entry) bool { return e.spec.LendsOnly }), nil
}

// mergeBare makes one entry of a source's bare entries on one file.
func mergeBare(entries []*entry) []*entry {
	first := map[source.ImageFile]*entry{}
	return slices.DeleteFunc(entries, func(e *entry) bool {
		if !e.isBare() {
			return false
		}
		earlier := first[e.ImageFile]
		if earlier == nil || earlier.spec != e.spec {
			first[e.ImageFile] = e
			return false
		}
		earlier.Queries, earlier.Captions = append(earlier.Queries, e.Queries...), append(earlier.Captions, e.Captions...)
		return true
	})
}

// link gives bare entries the boxes that another source has for their image, and gives that source their captions.
func (j *job) link(entries []*entry) {
	keys, lenders, first := make([]digest, len(entries)), map[digest][]*entry{}, make(map[digest]*entry, len(entries))
	for i, e := range entries {
		keys[i] = j.imageKey(e)
		e.first = cmp.Or(first[keys[i]], e)
		if first[keys[i]] = e.first; len(j.Sources) > 1 && slices.ContainsFunc(e.Instances, isCountable) {
			lenders[keys[i]] = append(lenders[keys[i]], e)
		}
	}
	for i, e := range entries {
		if !e.isBare() {
			continue
		}
		for _, lender := range lenders[keys[i]] {
			lender.Captions = append(lender.Captions, e.Captions...)
			if e.borrowed || len(e.Queries) == 0 {
				continue
			}
			e.Width, e.Height, e.Instances, e.Exhaustive, e.borrowed = lender.Width, lender.Height, lender.Instances, lender.Exhaustive, true
			if _, missing := j.finder.Find(lender.ImageFile); missing == nil {
				e.ImageFile = lender.ImageFile
			}
		}
	}
}

// imageKey knows an image by its ids, or else by its file, however each source spells the way to it.
func (j *job) imageKey(e *entry) digest {
	if len(e.ids) > 0 {
		return j.guard.ids.leader(e.ids[0])
	}
	path := filepath.Join(e.Root, e.Name)
	if len(j.Sources) > 1 {
		found, _ := j.finder.Find(e.ImageFile)
		path = cmp.Or(found, path)
	}
	return idKey("file " + path)
}

func isCountable(i source.Instance) bool { return !i.Stuff }
