package dataset

import (
	"context"
	"fmt"
	"image"

	"github.com/go-json-experiment/json"

	"github.com/fovea-vlm/fovea/dataset/relevance"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/journal"
)

// Unlocated is the reason for a question whose relevance map is flat.
const Unlocated source.Reason = "no relevant region"

func openRegions(identity string) (*journal.Journal, error) {
	path, err := journal.Cached(fmt.Sprintf("relevance-%.8x", journal.Key(identity)))
	if err != nil {
		return nil, err
	}
	return journal.Open(path)
}

// locate gives each question that has no boxes the region that its answer depends on most.
func (b *builder) locate(ctx context.Context, photos []*photo) error {
	if b.Locator == nil {
		return nil
	}
	return b.sift(ctx, photos, query.isUnplaced, func(ctx context.Context, p *photo, pixels *image.NRGBA, q *query) (source.Reason, error) {
		m, err := b.relevanceOf(ctx, p, pixels, *q)
		if err != nil {
			return "", err
		}
		region, found := m.Smoothed().Region()
		if region = region.Intersect(p.whole()); !found || region.Area() == 0 {
			return Unlocated, nil
		}
		q.Region, q.model = &region, b.Locator.Name
		return "", nil
	})
}

func (b *builder) relevanceOf(ctx context.Context, p *photo, pixels image.Image, q query) (m relevance.Map, err error) {
	if b.regions == nil {
		return b.Locator.Runner.Relevance(ctx, pixels, q.Text, q.Answer)
	}
	key := journal.Key(p.digest[:], q.Text, q.Answer)
	if stored, known := b.regions.Get(key); known {
		err = json.Unmarshal(stored, &m)
		return m, err
	}
	if m, err = b.Locator.Runner.Relevance(ctx, pixels, q.Text, q.Answer); err != nil {
		return m, err
	}
	stored, err := json.Marshal(m)
	if err != nil {
		return m, err
	}
	return m, b.regions.Put(key, stored)
}
