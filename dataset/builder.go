package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
)

// A builder is a job that makes its rows from annotated images.
type builder struct {
	*job
	sizes
	rng     *rand.Rand
	habits  habits
	classes []string        // every class with an instance, sorted
	nouns   map[string]noun // by class
	photos  map[Split][]*photo
}

// sizes are the numbers that every builder takes.
type sizes struct {
	rows         int // in both splits together, or 0
	rowsPerImage int // decides how many images those rows are spread over
	encoderSize  int
	regionSize   float64
}

// startBuilder checks the options and reads the sources.
func startBuilder(ctx context.Context, name string, options Options, s sizes) (*builder, []source.Image, error) {
	s.regionSize = cmp.Or(s.regionSize, DefaultRegionSize)
	switch {
	case s.rows < 0 || s.encoderSize < 0:
		return nil, nil, fmt.Errorf("the row count (%d) and the encoder size (%d) cannot be negative", s.rows, s.encoderSize)
	case !(s.regionSize >= gridStep && s.regionSize <= 1):
		return nil, nil, fmt.Errorf("the region size must be between %v and 1, not %v", gridStep, s.regionSize)
	}
	job, err := startJob(name, options)
	if err != nil {
		return nil, nil, err
	}
	job.manifest.EncoderSize = s.encoderSize
	var images []source.Image
	if images, job.problems, err = source.ReadImages(ctx, options.Sources...); err != nil {
		return nil, nil, err
	}

	b := &builder{job: job, sizes: s, rng: rand.New(rand.NewPCG(options.Seed, 0)), habits: habits{}, nouns: map[string]noun{}}
	for _, image := range images {
		b.habits.observe(new(look(image, s.encoderSize)))
	}
	b.classes = b.habits.classes()
	for _, class := range b.classes {
		b.nouns[class] = newNoun(class)
	}
	return b, images, nil
}

// choosePhotos checks and splits as many images as the rows need. With usable, only those that pass.
func (b *builder) choosePhotos(ctx context.Context, images []source.Image, usable func(source.Image) bool) error {
	splitOf, err := b.newSplitter(ctx, images)
	if err != nil {
		return err
	}
	count := len(images)
	if b.rows > 0 {
		count = min(count, max(b.rows/b.rowsPerImage, min(b.rows, len(splits))))
	}
	candidates := b.shareOut(ctx, b.orderCandidates(images, count, usable), count, splitOf)
	photos, err := b.checkPhotos(ctx, candidates, count)
	if err != nil {
		return err
	}
	if len(photos) == 0 {
		return cmp.Or(b.settleProblems(),
			errors.New("no usable image has an object that is plainly visible or tiny; boxes must be in pixels"))
	}
	b.photos = map[Split][]*photo{}
	for _, p := range photos {
		p.view = look(p.Image, b.encoderSize)
		split := splitOf(p.digest)
		b.photos[split] = append(b.photos[split], p)
	}
	return nil
}

// orderCandidates shuffles the images that have something to ask about. Images with tiny objects
// are scarce, so up to half of the first count places go to them.
func (b *builder) orderCandidates(images []source.Image, count int, usable func(source.Image) bool) []source.Image {
	var first, rest []source.Image
	for _, image := range shuffled(b.rng, images) {
		v := look(image, b.encoderSize)
		switch hasTiny := len(v.classes(Tiny)) > 0; {
		case usable != nil && !usable(image):
		case hasTiny && len(first) < (count+1)/2:
			first = append(first, image)
		case hasTiny || len(v.classes(Positive)) > 0:
			rest = append(rest, image)
		}
	}
	return append(first, rest...)
}

// planSplits shares out the rows, or gives each image the usual number if none was asked for.
// A call of plan brings a split up to a number of rows if it can, and returns how many it has.
func (b *builder) planSplits(usual int, plan func(split Split, rows int) int) {
	trainImages, valImages := len(b.photos[Train]), len(b.photos[Val])
	if b.rows == 0 {
		plan(Train, usual*trainImages)
		plan(Val, usual*valImages)
		return
	}
	val := plan(Val, portion(b.rows, float64(valImages)/float64(trainImages+valImages)))
	train := plan(Train, b.rows-val)
	if train+val < b.rows {
		val = plan(Val, b.rows-train)
	}
	if train+val < b.rows {
		b.logf("The sources supply only %d of the %d rows asked for.", train+val, b.rows)
	}
}

// write settles the problems and saves each photo's rows, which need no ids or images yet.
// Rows on one photo, and on one crop of it, are adjacent, and otherwise in random order.
func (b *builder) write(ctx context.Context, rowsOf func(*photo) []Example) (*Dataset, error) {
	if err := b.settleProblems(); err != nil {
		return nil, err
	}
	return b.save(ctx, func(split Split) iter.Seq[Example] {
		photos := slices.SortedStableFunc(slices.Values(b.photos[split]), func(a, b *photo) int { return strings.Compare(a.path, b.path) })
		return func(yield func(Example) bool) {
			number := 0
			for _, p := range photos {
				stem := strings.TrimSuffix(filepath.Base(p.path), filepath.Ext(p.path))
				for _, example := range slices.SortedStableFunc(slices.Values(shuffled(b.rng, rowsOf(p))), compareCrops) {
					example.ID = fmt.Sprintf("%s-%s-%d", stem, split, number)
					example.Images = slices.Repeat([]Image{{Path: p.path}}, chat.CountImages(example.Messages))
					number++
					if !yield(example) {
						return
					}
				}
			}
		}
	})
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
