package inspect

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/dataset"
)

// A recount counts a split as its writer did for the manifest.
type recount struct {
	rows   int
	images map[dataset.ImageKey]bool
	kinds  map[dataset.Kind]int
	// What could not be read is a finding already, and leaves some counts unknown.
	lostRow, lostFile bool
}

func newRecount() *recount {
	return &recount{images: map[dataset.ImageKey]bool{}, kinds: map[dataset.Kind]int{}}
}

func (r *recount) add(entry dataset.Entry) {
	r.rows++
	r.lostRow, r.lostFile = r.lostRow || entry.Err != nil, r.lostFile || entry.Row == 0
	for _, image := range entry.Images {
		r.images[image.Key()] = true
	}
	if entry.Kind != "" {
		r.kinds[entry.Kind]++
	}
}

// compare returns a finding for each count that the manifest has wrong.
func (r *recount) compare(d *dataset.Dataset, split dataset.Split) (findings []Finding) {
	expect := func(what string, stated, found int) {
		if stated != found {
			findings = append(findings, Finding{
				Place:  Place{File: filepath.Join(d.Dir, "manifest.json")},
				Reason: WrongCount,
				Detail: fmt.Sprintf("it counts %s in %s, which has %s", counted(stated, what), split, comma(found)),
			})
		}
	}
	stated := d.Manifest.Counts[split]
	if !r.lostFile {
		expect("row", stated.Rows, r.rows)
	}
	if r.lostRow {
		return findings
	}
	expect("image", stated.Images, len(r.images))
	kinds := maps.Clone(r.kinds)
	maps.Copy(kinds, stated.Kinds)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		expect(string(kind)+" row", stated.Kinds[kind], r.kinds[kind])
	}
	return findings
}
