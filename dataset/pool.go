package dataset

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
)

// A pool is entries whose rows are chosen together.
type pool struct {
	spec    *source.Spec // nil if the sources have no weights
	asked   bool         // its rows come from queries, not templates
	entries []*entry     // of templates, even those that are not usable, so that a seed's order does not depend on them
	supply  float64      // about how many rows it gives if no number is asked for
}

func (p *pool) weight() float64 {
	if p.spec == nil {
		return p.supply
	}
	return cmp.Or(p.spec.Weight, 1)
}

func isWeighted(sources []source.Spec) bool {
	return slices.ContainsFunc(sources, func(s source.Spec) bool { return s.Weight > 0 })
}

// pools counts the entries' records, drops those that are barred by id or name, and groups the rest, scarcest first.
func (b *builder) pools(entries []*entry) []*pool {
	var pools []*pool
	weighted := isWeighted(b.Sources)
	for _, e := range entries {
		b.gatherQueries(e)
		b.manifest.Records.Read += e.records()
		if reason := b.guard.fateByName(e.Name, e.ids).barred(); reason != "" {
			b.leaveOut(reason, e.records())
			continue
		}
		want, rows := pool{asked: len(e.queries) > 0}, float64(b.usualRows)
		if weighted {
			want.spec = e.spec
		}
		if want.asked {
			rows = b.rowsPerQuery * float64(b.dropUntargeted(e))
		} else if !e.usable {
			rows = 0
		}
		if want.asked && rows == 0 {
			continue
		}
		at := slices.IndexFunc(pools, func(p *pool) bool { return p.spec == want.spec && p.asked == want.asked })
		if at < 0 {
			at, pools = len(pools), append(pools, new(want))
		}
		pools[at].entries, pools[at].supply = append(pools[at].entries, e), pools[at].supply+rows
	}
	if pools = slices.DeleteFunc(pools, func(p *pool) bool { return p.supply == 0 }); len(pools) > 0 {
		b.noteIdle(entries)
	}
	slices.SortStableFunc(pools, func(x, y *pool) int {
		return cmp.Or(cmp.Compare(x.supply/x.weight(), y.supply/y.weight()), compareBools(y.asked, x.asked))
	})
	return pools
}

// noteIdle names the sources and models that have nothing to do.
func (b *builder) noteIdle(entries []*entry) {
	for i := range b.Sources {
		spec := &b.Sources[i]
		if !spec.LendsOnly && !slices.ContainsFunc(entries, func(e *entry) bool {
			return e.spec == spec && (e.usable || len(e.queries) > 0 || b.Writer != nil && len(e.Captions) > 0)
		}) {
			b.logf("Note: %s has nothing for %s data.", spec.Path, b.name)
		}
	}
	if b.Writer != nil && !slices.ContainsFunc(entries, func(e *entry) bool { return e.usable && len(e.queries) == 0 }) {
		b.logf("Note: the writer has nothing to do. It needs a source such as coco or lvis, with a weight above 0.")
	}
	if b.Checker != nil && !slices.ContainsFunc(entries, func(e *entry) bool { return slices.ContainsFunc(e.queries, query.isCheckable) }) {
		b.logf("Note: the checker has nothing to do. It needs questions with short answers, as in gqa, vaw, vg or vqav2.")
	}
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// fill shares the rows out by weight, and returns the photos that have any. Later pools make up for
// one that falls short. With weights and no number of rows, the scarcest pool sets the scale.
func (b *builder) fill(ctx context.Context, pools []*pool) (photos []*photo, err error) {
	var supply, weightLeft, weightDone float64
	var annotated []*entry
	for _, p := range pools {
		if supply, weightLeft = supply+p.supply, weightLeft+p.weight(); !p.asked {
			annotated = append(annotated, p.entries...)
		}
	}
	run := func(stream, rows int, fill func(*builder) (int, error)) (int, error) {
		own := *b
		own.rows, own.rng, own.photos = rows, rand.New(rand.NewPCG(b.Seed, uint64(stream))), map[Split][]*photo{}
		made, err := fill(&own)
		photos = append(photos, slices.DeleteFunc(slices.Concat(own.photos[Train], own.photos[Val]), func(p *photo) bool { return p.rows == nil })...)
		return made, err
	}

	var written, done int
	if rows := portion(cmp.Or(b.rows, int(supply)), b.manifest.WrittenShare); rows > 0 && len(annotated) > 0 {
		if written, err = run(len(pools), rows, func(b *builder) (int, error) { return b.fillWritten(ctx, annotated) }); err != nil {
			return nil, err
		}
	}
	for i, p := range pools {
		rows, limited := 0, b.rows > 0 || (p.spec != nil && done > 0)
		if b.rows > 0 {
			rows = portion(b.rows-written-done, p.weight()/weightLeft)
		} else if limited {
			rows = portion(done, p.weight()/weightDone)
		}
		weightLeft, weightDone = weightLeft-p.weight(), weightDone+p.weight()
		if limited && rows <= 0 {
			continue
		}
		made, err := run(i, rows, func(b *builder) (int, error) {
			if p.asked {
				return b.fillAsked(ctx, p.entries)
			}
			return b.fillTemplates(ctx, p.entries)
		})
		if err != nil {
			return nil, err
		}
		if done += made; made < rows && p.spec != nil {
			b.logf("%s supplies only %d of the %d rows that its weight asks for.", p.spec.Path, made, rows)
		}
	}
	if total := written + done; total > 0 && total < b.rows {
		b.logf("The sources supply only %d of the %d rows asked for.", total, b.rows)
	}
	return photos, nil
}
