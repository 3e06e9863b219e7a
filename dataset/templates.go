package dataset

import (
	"context"
	"slices"

	"github.com/fovea-vlm/fovea/internal/progress"
)

const (
	lacksObjects = "no usable image has an object that is plainly visible or tiny; boxes must be in pixels, and some formats serve only seg or proposal data"
	topUp        = 256 // images to check at a time, while one split is still short
)

// fillTemplates checks and splits as many images as the rows need, and plans their rows.
func (b *builder) fillTemplates(ctx context.Context, entries []*entry) (int, error) {
	count, perImage := len(entries), b.rowsPerImage
	if !slices.ContainsFunc(entries, func(e *entry) bool { return e.usable && slices.ContainsFunc(e.Instances, isCountable) }) {
		perImage = segmentsPerImage - 1
	}
	if b.rows > 0 {
		count = min(count, max(b.rows/perImage, min(b.rows, len(splits))))
	}
	entries = b.orderCandidates(entries, count)
	if err := b.choosePhotos(ctx, entries, min(count, len(entries))); err != nil || len(b.photos) == 0 {
		return 0, err
	}
	return b.plan(b), nil
}

// orderCandidates shuffles the usable entries. Images with tiny objects are scarce, so up to half of the first count places go to them.
func (b *builder) orderCandidates(entries []*entry, count int) []*entry {
	var first, rest []*entry
	for _, e := range shuffled(b.rng, entries) {
		switch {
		case !e.usable:
		case len(first) < (count+1)/2 && e.showsTiny:
			first = append(first, e)
		default:
			rest = append(rest, e)
		}
	}
	return append(first, rest...)
}

// choosePhotos takes sound entries in order until it has count of them, with val's share if it can.
func (b *builder) choosePhotos(ctx context.Context, entries []*entry, count int) error {
	room := map[Split]int{Train: count, Val: count}
	if count < len(entries) {
		room[Val] = valCount(count, b.ValShare)
		room[Train] -= room[Val]
	}
	bar := progress.New(b.Log, "Checking images", int64(count))
	defer bar.Close()
	var taken, passed []*photo
	for counted, size := bar, count; len(taken) < count && len(entries) > 0; counted, size = progress.New(nil, "", 0), max(count-len(taken), topUp) {
		batch := entries[:min(size, len(entries))]
		entries = entries[len(batch):]
		candidates, err := b.checkEntries(ctx, counted, batch)
		if err != nil {
			return err
		}
		for _, c := range candidates {
			switch {
			case len(taken) == count || !b.accept(c):
			case room[c.photo.split] > 0:
				room[c.photo.split]--
				taken = append(taken, c.photo)
			default:
				passed = append(passed, c.photo)
			}
		}
		if b.failure() != nil {
			break // nothing needs replacing
		}
	}
	for _, p := range append(taken, passed[:min(count-len(taken), len(passed))]...) {
		b.photos[p.split] = append(b.photos[p.split], p)
	}
	return nil
}

// planSplits shares out the rows, or gives each image the usual number if none was asked for.
// A call of plan brings a split up to a number of rows if it can, and returns how many it has.
func (b *builder) planSplits(plan func(split Split, rows int) int) int {
	trainImages, valImages := len(b.photos[Train]), len(b.photos[Val])
	if b.rows == 0 {
		return plan(Train, b.usualRows*trainImages) + plan(Val, b.usualRows*valImages)
	}
	val := plan(Val, portion(b.rows, float64(valImages)/float64(trainImages+valImages)))
	train := plan(Train, b.rows-val)
	if train+val < b.rows {
		val = plan(Val, b.rows-train)
	}
	return train + val
}

// assign gives a photo the rows that were planned for it, if any, in random order.
func (b *builder) assign(p *photo, planned bool, rows func() []Example) {
	if planned {
		b.manifest.Records.Used++
		p.rows = func() []Example { return shuffled(b.rng, rows()) }
	}
}
