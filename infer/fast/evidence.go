package fast

import (
	"context"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	maxSearches  = 4   // missing objects that are searched for
	maxInstances = 6   // boxes that are kept of each
	sameInstance = 0.8 // the IoU from which two boxes hold the same thing
)

// gatherEvidence builds the chain of evidence for the refusal that the switch adapter just wrote.
func (r *run) gatherEvidence(ctx context.Context, reply string) ([]protocol.Finding, error) {
	for _, part := range r.unloaded {
		r.note("No %s adapter is loaded, so System 2 ran without it.", part)
	}
	refusal, _ := protocol.ParseRefusal(reply)
	evidence := &r.result.Evidence
	evidence.Missing = append(evidence.Missing, refusal.Missing...)
	evidence.Clues = append(evidence.Clues, refusal.Clues...)
	r.show()

	var findings []protocol.Finding
	for _, search := range r.plan(refusal) {
		found, err := r.find(ctx, search)
		if err != nil {
			return nil, err
		}
		findings = append(findings, found...)
		r.show()
	}
	return findings, nil
}

// plan returns a search for each missing object, less what Table 5 leaves out.
func (r *run) plan(refusal protocol.Refusal) []protocol.Search {
	names := refusal.Missing
	switch {
	case len(names) == 0:
		r.fallBack("The refusal names no object, so the search goes by the question.")
		names = []string{""}
	case len(names) > maxSearches:
		r.note("The switch adapter named %d objects, and only the first %d were searched for.", len(names), maxSearches)
		names = names[:maxSearches]
	}
	var searches []protocol.Search
	for _, name := range names {
		search := protocol.Search{Question: r.question}
		if r.uses(Missing) {
			search.Object = name
		}
		if r.uses(Clues) {
			search.Clue = refusal.ClueFor(name)
			if name == "" {
				search.Clue = strings.Join(refusal.Clues, " ")
			}
		}
		if !slices.Contains(searches, search) {
			searches = append(searches, search)
		}
	}
	return searches
}

// find carries out a search with the adapters that Table 4 leaves in.
func (r *run) find(ctx context.Context, search protocol.Search) ([]protocol.Finding, error) {
	switch {
	case r.uses(Proposal):
		return r.narrowDown(ctx, search)
	case r.uses(Seg):
		return r.findByMask(ctx, search)
	case search.Object == "" && search.Clue == "":
		return nil, nil
	}
	return []protocol.Finding{{Name: search.Name(), Clue: search.Clue}}, nil
}

// narrowDown is equations 4 to 6: from a region to boxes, and from each box to a mask.
func (r *run) narrowDown(ctx context.Context, search protocol.Search) ([]protocol.Finding, error) {
	region, err := r.proposeRegion(ctx, search)
	if err != nil {
		return nil, err
	}
	proposed, err := r.proposeBoxes(ctx, search, region)
	switch {
	case err != nil:
		return nil, err
	case !proposed.understood:
		return unlocated(search), nil
	case len(proposed.boxes) == 0:
		return r.absent(search), nil
	}
	var objects []Object
	for _, box := range r.instances(search, proposed.boxes) {
		objects = append(objects, Object{Name: search.Name(), Box: box, Region: proposed.view, Proposed: &box})
	}
	var findings []protocol.Finding
	for i, object := range objects {
		if r.uses(Seg) {
			r.show(objects[i:]...)
			if object, err = r.outline(ctx, search, object); err != nil {
				return nil, err
			}
		}
		findings = append(findings, r.found(object)...)
	}
	return findings, nil
}

// instances returns the boxes that are worth a mask: the first few that differ.
func (r *run) instances(search protocol.Search, boxes []geom.Box) []geom.Box {
	var distinct []geom.Box
	for _, box := range boxes {
		if !slices.ContainsFunc(distinct, func(kept geom.Box) bool { return kept.IoU(box) >= sameInstance }) {
			distinct = append(distinct, box)
		}
	}
	if len(distinct) > maxInstances {
		r.note("Only the first %d boxes of the %s were kept.", maxInstances, search.Name())
		return distinct[:maxInstances]
	}
	return distinct
}

// found adds an instance to the evidence and returns its finding, unless it is there already.
func (r *run) found(object Object) []protocol.Finding {
	evidence := &r.result.Evidence
	same := func(known Object) bool { return known.Name == object.Name && known.Box.IoU(object.Box) >= sameInstance }
	if slices.ContainsFunc(evidence.Objects, same) {
		return nil
	}
	evidence.Objects = append(evidence.Objects, object)
	return []protocol.Finding{{Name: object.Name, Box: &object.Box, Mask: object.Mask}}
}

// absent is [run.found] for an object that is not there.
func (r *run) absent(search protocol.Search) []protocol.Finding {
	evidence := &r.result.Evidence
	if slices.Contains(evidence.Absent, search.Name()) {
		return nil
	}
	evidence.Absent = append(evidence.Absent, search.Name())
	return []protocol.Finding{{Name: search.Name(), Absent: true}}
}

// unlocated returns the finding of a search that says nothing either way.
func unlocated(search protocol.Search) []protocol.Finding {
	return []protocol.Finding{{Name: search.Name()}}
}
