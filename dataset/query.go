package dataset

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// The reasons for a query whose objects are not all annotated, or have no masks for seg data.
const (
	Untargeted source.Reason = "no annotated object"
	Unoutlined source.Reason = "no outline"
)

const (
	mostQueries  = 8   // of an image, when there are more than the rows need
	askedAtATime = 512 // images
)

// A query is a question or a phrase that rows are made of.
type query struct {
	source.Query
	model     string // that wrote it, or found its region
	described bool   // its one target is named by its use
	clue      string // to its first target, in place of the one from geometry
	twin      bool   // it was written about another image
}

// isUnplaced reports whether nothing says what in the image it is about.
func (q query) isUnplaced() bool {
	return len(q.Targets) == 0 && len(q.Missing) == 0 && q.Region == nil
}

// randomOn returns the random numbers for a query's rows.
func (b *builder) randomOn(p *photo, q query) *rand.Rand {
	return b.randomFor(p, fmt.Sprint("query ", q.Text, q.Targets))
}

// gatherQueries gives an entry its source's queries that the course takes, or else questions on its attributes.
func (b *builder) gatherQueries(e *entry) {
	for _, q := range e.Queries {
		if slices.Contains(b.takes, q.Kind) {
			e.queries = append(e.queries, query{Query: q})
		}
	}
	if slices.Contains(b.takes, source.Asks) && !e.borrowed && !slices.ContainsFunc(e.Queries, func(q source.Query) bool { return len(q.Targets) > 0 && q.Kind == source.Asks }) {
		e.queries = append(e.queries, b.attributeQueries(e)...)
	}
}

// dropUntargeted finds the objects of questions that name none, drops the queries that cannot be taught, and returns how many are left.
func (b *builder) dropUntargeted(e *entry) int {
	for i, q := range e.queries {
		if q.Kind == source.Asks && q.isUnplaced() {
			e.queries[i].Targets = b.lexicon.targets(q.Text, e.Image)
		}
	}
	e.queries = slices.DeleteFunc(e.queries, func(q query) bool {
		switch {
		case q.isUnplaced() && (b.Locator == nil || q.Answer == ""):
			b.leaveOut(Untargeted, 1)
		case b.outlined && (len(q.Targets) == 0 || slices.ContainsFunc(q.Targets, func(i int) bool { return !hasOutline(e.Instances[i]) })):
			b.leaveOut(Unoutlined, 1)
		default:
			return false
		}
		return true
	})
	return len(e.queries)
}

// fillAsked makes rows of the entries' own queries.
func (b *builder) fillAsked(ctx context.Context, entries []*entry) (int, error) {
	queries, capped := 0, 0
	for _, e := range entries {
		queries, capped = queries+len(e.queries), capped+min(len(e.queries), mostQueries)
	}
	most := math.MaxInt
	if b.rows > 0 && b.rows <= capped/2 {
		most, queries = mostQueries, capped
	}
	return b.fillFromQueries(ctx, "Reading questions", shuffled(b.rng, entries), b.rowsPerQuery*float64(queries)/float64(len(entries)), func(photos []*photo) error {
		for _, p := range photos {
			p.queries = shuffled(b.randomFor(p, "queries"), p.queries)[:min(len(p.queries), most)]
		}
		if err := b.recheck(ctx, photos); err != nil {
			return err
		}
		return b.locate(ctx, photos)
	})
}

// fillFromQueries takes entries a batch at a time, until it has the rows. Models are costly, so a batch is no
// larger than the rows still need. A call of prepare settles its photos' queries.
func (b *builder) fillFromQueries(ctx context.Context, title string, entries []*entry, rowsPerImage float64, prepare func([]*photo) error) (int, error) {
	wanted, made, before := math.MaxInt, 0, len(entries)
	if b.rows > 0 {
		wanted = b.rows
	}
	bar := progress.New(b.Log, title, int64(min(float64(before), math.Ceil(float64(wanted)/rowsPerImage))))
	defer bar.Close()
	for made < wanted && len(entries) > 0 {
		batch := entries[:min(len(entries), int(min(askedAtATime, math.Ceil(float64(wanted-made)/rowsPerImage))))]
		entries = entries[len(batch):]
		candidates, err := b.checkEntries(ctx, progress.New(nil, "", 0), batch)
		if err != nil {
			return 0, err
		}
		var photos []*photo
		for _, c := range candidates {
			if b.accept(c) {
				photos = append(photos, c.photo)
			}
		}
		if b.failure() == nil { // or else no model is worth calling, and only the other faults are still of use
			if err := prepare(photos); err != nil {
				return 0, err
			}
		}
		if b.twins {
			b.addTwinQueries(photos)
		}
		for _, p := range photos {
			made += b.teachPhoto(p, wanted-made)
		}
		bar.Add(int64(len(batch)))
	}
	return made, nil
}

// teachPhoto gives a photo the rows of its queries, up to a number, and returns how many there are.
func (b *builder) teachPhoto(p *photo, most int) int {
	rows := 0
	p.queries = slices.DeleteFunc(slices.Clone(p.queries), func(q query) bool {
		before := rows
		if rows < most {
			rows = min(rows+len(b.teach(b, p, q)), most)
		}
		if rows > before && !q.twin {
			b.manifest.Records.Used++
		}
		return rows == before
	})
	if rows == 0 {
		return 0
	}
	teach := b.teach
	if b.recast != nil {
		teach = b.recast
	}
	p.rows = func() (examples []Example) {
		for _, q := range p.queries {
			for _, example := range teach(b, p, q) {
				example.GeneratedBy = q.model
				examples = append(examples, example)
			}
		}
		return examples[:min(rows, len(examples))]
	}
	b.photos[p.split] = append(b.photos[p.split], p)
	return rows
}

// targetClasses returns the classes of a query's targets, each once.
func (p *photo) targetClasses(q query) (classes []string) {
	for _, index := range q.Targets {
		if class := p.Instances[index].Class; !slices.Contains(classes, class) {
			classes = append(classes, class)
		}
	}
	return classes
}

// narrowed returns the photo as if a query's targets were the only instances of their classes, and
// reports whether they are.
func (b *builder) narrowed(p *photo, q query) (narrow *photo, all bool) {
	image, classes := *p.Image, p.targetClasses(q)
	image.Instances, image.Exhaustive, all = nil, map[string]bool{}, true
	for i, instance := range p.Instances {
		switch {
		case slices.Contains(q.Targets, i):
			instance.Stuff, image.Exhaustive[instance.Class] = false, true
		case slices.Contains(classes, instance.Class):
			all = false
			continue
		case !p.Exhaustive[instance.Class] && slices.ContainsFunc(q.Targets, func(target int) bool { return b.mayBePartOf(instance, p.Instances[target]) }):
			continue
		}
		image.Instances = append(image.Instances, instance)
	}
	narrow = new(*p)
	narrow.Image, narrow.view, narrow.masks = &image, look(&image, b.encoderSize), nil
	return narrow, all
}

// partShare is how much of a part lies within its whole, at least.
const partShare = 0.8

// mayBePartOf spots what an open vocabulary boxes besides an object, and is no clue to it: a man's shirt, a "color", or the trees around a tree.
func (b *builder) mayBePartOf(other, target source.Instance) bool {
	return other.Box.Intersect(target.Box).Area() >= partShare*other.Box.Area() ||
		b.nouns[other.Class].many == b.nouns[target.Class].many || slices.Contains(abstractWords, other.Class)
}
