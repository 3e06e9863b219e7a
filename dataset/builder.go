package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// ErrNothingToTeach marks a build whose sources are sound, and lack what its rows need.
var ErrNothingToTeach = errors.New("there is nothing to teach")

// A course is what a kind of dataset teaches. Its rows come from templates on exhaustive
// annotations, and from the questions and phrases that sources or a model wrote.
type course struct {
	name string
	sizes
	Models
	describe func(*Manifest)
	lacking  string // what a source needs, for when none has it

	// usable reports whether templates have anything to say of an image.
	usable func(*source.Image, *view) bool
	// plan chooses the rows of the builder's photos, and returns how many there are.
	plan func(b *builder) int

	takes    []source.QueryKind
	outlined bool // a query's targets need outlines
	// teach returns a query's rows. They must be the same on every call.
	teach        func(b *builder, p *photo, q query) []Example
	rowsPerQuery float64 // about
	// recast, if set, turns the rows that were counted for a query into those that are written.
	recast func(b *builder, p *photo, q query) []Example
	twins  bool // questions are also put to images that lack their objects
}

// sizes are the numbers that every builder takes.
type sizes struct {
	rows         int // in both splits together, or 0
	rowsPerImage int // decides how many images those rows are spread over
	usualRows    int // of an image, when no number of rows is asked for
	encoderSize  int
	regionSize   float64
}

// A builder is a job that makes its rows from annotated images. Each pool has a copy with its own rows, photos and rng.
type builder struct {
	*job
	course
	rng     *rand.Rand
	splitOf splitter
	habits  habits
	classes []string        // that templates may ask about, sorted
	nouns   map[string]noun // by class
	lexicon lexicon
	photos  map[Split][]*photo
}

// run builds a course's dataset.
func (c course) run(ctx context.Context, options Options) (*Dataset, error) {
	c.regionSize = cmp.Or(c.regionSize, DefaultRegionSize)
	switch {
	case c.rows < 0 || c.encoderSize < 0:
		return nil, fmt.Errorf("the row count (%d) and the encoder size (%d) cannot be negative", c.rows, c.encoderSize)
	case !(c.regionSize >= gridStep && c.regionSize <= 1):
		return nil, fmt.Errorf("the region size must be between %v and 1, not %v", gridStep, c.regionSize)
	}
	job, err := startJob(c.name, options)
	if err != nil {
		return nil, err
	}
	defer job.close()
	job.manifest.EncoderSize = c.encoderSize
	c.describe(&job.manifest)
	b := &builder{job: job, course: c, habits: habits{}, nouns: map[string]noun{}}
	closeModels, err := b.openModels()
	if err != nil {
		return nil, err
	}
	defer closeModels()

	entries, err := job.readEntries(ctx)
	if err != nil {
		return nil, err
	}
	if b.splitOf, err = job.newSplitter(ctx, entries); err != nil {
		return nil, err
	}
	if err := b.study(ctx, entries); err != nil {
		return nil, err
	}
	photos, err := b.fill(ctx, b.pools(entries))
	if err != nil {
		return nil, err
	}
	mayHaveMasks := func(e *entry) bool { return len(e.Queries) > 0 || slices.ContainsFunc(e.Instances, hasOutline) }
	boxesAlone := c.outlined && len(entries) > 0 && !slices.ContainsFunc(entries, mayHaveMasks)
	if len(photos) == 0 && (len(job.manifest.Rejected) == 0 || boxesAlone) {
		return nil, fmt.Errorf("%w: %s", ErrNothingToTeach, c.lacking)
	}
	job.manifest.countUnused()
	return job.save(ctx, func(emit func(Split, Example) error) error { return emitPhotos(photos, emit) })
}

// study learns the classes, how they go together, and what templates can make of each entry.
func (b *builder) study(ctx context.Context, entries []*entry) error {
	var merging sync.Mutex
	parts := slices.Collect(slices.Chunk(entries, len(entries)/runtime.GOMAXPROCS(0)+1))
	err := progress.ForEach(ctx, nil, "", parts, func(_ int, part []*entry) {
		observed, classes := habits{}, map[string]bool{}
		for _, e := range part {
			v := look(e.Image, b.encoderSize)
			for _, s := range v.sightings {
				classes[s.class] = true
			}
			if len(e.Exhaustive) > 0 {
				e.usable, e.showsTiny = !e.borrowed && b.usable(e.Image, &v), v.hasTiny()
				observed.observe(&v)
			}
		}
		merging.Lock()
		defer merging.Unlock()
		b.habits.add(observed)
		for class := range classes {
			b.nouns[class] = newNoun(class)
		}
	})
	b.classes, b.lexicon = b.habits.classes(), newLexicon(b.nouns)
	return err
}

// emitPhotos hands on each photo's rows, with their ids and images. Rows on one image, and on one crop of it, are adjacent.
func emitPhotos(photos []*photo, emit func(Split, Example) error) error {
	slices.SortStableFunc(photos, func(a, b *photo) int { return cmp.Or(cmp.Compare(a.split, b.split), strings.Compare(a.path, b.path)) })
	numbers := map[Split]int{}
	for _, p := range photos {
		stem := strings.TrimSuffix(filepath.Base(p.path), filepath.Ext(p.path))
		rows := p.rows()
		slices.SortStableFunc(rows, compareCrops)
		for _, example := range rows {
			example.ID, example.Source = stem+"-"+string(p.split)+"-"+strconv.Itoa(numbers[p.split]), p.spec.Format
			example.Images = slices.Repeat([]Image{{Path: p.path}}, chat.CountImages(example.Messages))
			numbers[p.split]++
			if err := emit(p.split, example); err != nil {
				return err
			}
		}
	}
	return nil
}

func compareCrops(a, b Example) int {
	corners := func(e Example) []float64 {
		if crop := e.Messages[0].Content[0].Box; crop != nil {
			return []float64{crop.X0, crop.Y0, crop.X1, crop.Y1}
		}
		return nil
	}
	return slices.Compare(corners(a), corners(b))
}

// portion returns a share of a count, rounded.
func portion(count int, share float64) int { return int(math.Round(share * float64(count))) }

// deal goes round the items, calling give on each, until it has succeeded want times or fails on
// all. It returns the number of successes. An item that fails once is passed over from then on.
func deal[T any](items []T, want int, give func(T) bool) int {
	given := 0
	for items = slices.Clone(items); given < want && len(items) > 0; {
		items = slices.DeleteFunc(items, func(item T) bool {
			if given == want || !give(item) {
				return true
			}
			given++
			return false
		})
	}
	return given
}
