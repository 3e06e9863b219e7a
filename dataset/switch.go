package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	minRowsPerImage = 4 // training encodes an image once for all its rows, so fewer would be slow
	usualRounds     = 3 // of an answer and a refusal for each image, when no row count is given
)

// SwitchOptions are the settings of [BuildSwitch].
type SwitchOptions struct {
	Options
	// Rows is the number of rows in both splits together. With 0, every image gets about six.
	Rows int
	// EncoderSize is the length that an image's long side is scaled to before its objects are
	// measured. With 0, they are measured in source pixels.
	EncoderSize int
}

// BuildSwitch writes the data that teaches FAST's switch adapter when to answer and when to ask
// for a closer look. Half the rows are answers about plainly visible objects. The rest are refusals
// that name the absent or tiny objects, with clues to where they may be.
//
// It writes fewer rows than were asked for when the sources cannot supply them in that balance.
// The same options and input give the same bytes.
func BuildSwitch(ctx context.Context, options SwitchOptions) (*Dataset, error) {
	if options.Rows < 0 || options.EncoderSize < 0 {
		return nil, fmt.Errorf("the row count (%d) and the encoder size (%d) cannot be negative", options.Rows, options.EncoderSize)
	}
	job, err := startJob("switch", options.Options)
	if err != nil {
		return nil, err
	}
	job.manifest.EncoderSize = options.EncoderSize

	var images []source.Image
	if images, job.problems, err = source.ReadImages(ctx, options.Sources...); err != nil {
		return nil, err
	}
	b := newSwitchBuilder(options, images)
	candidates, count := b.chooseImages(images)
	photos, err := job.checkPhotos(ctx, candidates, count)
	if err != nil {
		return nil, err
	}
	if err := job.settleProblems(); err != nil {
		return nil, err
	}
	if len(photos) == 0 {
		return nil, errors.New("no usable image has an object that is plainly visible or tiny; boxes must be in pixels")
	}

	plans := b.plan(photos)
	if rows := plans[Train].rows() + plans[Val].rows(); rows < options.Rows {
		job.logf("The sources supply only %d of the %d rows asked for.", rows, options.Rows)
	}
	if plans[Train].refusals+plans[Val].refusals == 0 || plans[Train].answers+plans[Val].answers == 0 {
		job.logf("The rows are all answers or all refusals. Both need a class that is plain in some images and missing in others.")
	}
	return job.save(ctx, func(split Split) iter.Seq[Example] { return b.examples(split, plans[split].sheets) })
}

type switchBuilder struct {
	SwitchOptions
	rng      *rand.Rand
	together cooccurrence
	nouns    map[string]noun // by class
}

func newSwitchBuilder(options SwitchOptions, images []source.Image) *switchBuilder {
	b := &switchBuilder{
		SwitchOptions: options,
		rng:           rand.New(rand.NewPCG(options.Seed, 0)),
		together:      countCooccurrence(images),
		nouns:         map[string]noun{},
	}
	for pair := range b.together {
		if pair[0] == pair[1] {
			b.nouns[pair[0]] = newNoun(pair[0])
		}
	}
	return b
}

// chooseImages orders the images that have something to ask about, and says how many to use.
// Images with tiny objects are scarce, so up to half the places go to them first.
func (b *switchBuilder) chooseImages(images []source.Image) (candidates []source.Image, count int) {
	count = len(images)
	if b.Rows > 0 {
		count = min(count, max(b.Rows/minRowsPerImage, min(b.Rows, len(splits))))
	}
	var first, rest []source.Image
	for _, image := range shuffled(b.rng, images) {
		v := look(image, b.EncoderSize)
		switch hasTiny := len(v.classes(Tiny)) > 0; {
		case hasTiny && len(first) < count/2:
			first = append(first, image)
		case hasTiny || len(v.classes(Positive)) > 0:
			rest = append(rest, image)
		}
	}
	return append(first, rest...), count
}

// plan splits the photos and chooses their questions. Each split is balanced on its own.
func (b *switchBuilder) plan(photos []photo) map[Split]*planner {
	digests := make([]digest, len(photos))
	for i, photo := range photos {
		digests[i] = photo.digest
	}
	sheets := map[Split][]*sheet{}
	for i, split := range assignSplits(digests, b.ValShare, b.Seed) {
		sheets[split] = append(sheets[split], &sheet{photo: photos[i], view: look(photos[i].Image, b.EncoderSize)})
	}
	classes := slices.Sorted(maps.Keys(b.nouns))
	train := newPlanner(sheets[Train], classes, b.together, b.rng)
	val := newPlanner(sheets[Val], classes, b.together, b.rng)

	if b.Rows == 0 {
		for _, p := range []*planner{train, val} {
			p.fill(2*usualRounds*len(p.sheets), usualRounds+1)
		}
	} else {
		valShare := float64(len(val.sheets)) / float64(len(photos))
		val.fill(int(math.Round(valShare*float64(b.Rows))), math.MaxInt)
		train.fill(b.Rows-val.rows(), math.MaxInt)
		val.fill(b.Rows-train.rows(), math.MaxInt) // whatever train could not supply
	}
	return map[Split]*planner{Train: train, Val: val}
}

// examples writes out the planned rows, with each image's rows together and in random order.
func (b *switchBuilder) examples(split Split, sheets []*sheet) iter.Seq[Example] {
	sheets = slices.SortedStableFunc(slices.Values(sheets), func(a, b *sheet) int { return strings.Compare(a.path, b.path) })
	return func(yield func(Example) bool) {
		number := 0
		for _, s := range sheets {
			stem := strings.TrimSuffix(filepath.Base(s.path), filepath.Ext(s.path))
			for _, q := range shuffled(b.rng, slices.Concat(s.answered, s.refused)) {
				example := b.example(s, q)
				example.ID = fmt.Sprintf("%s-%s-%d", stem, split, number)
				number++
				if !yield(example) {
					return
				}
			}
		}
	}
}

func (b *switchBuilder) example(s *sheet, q question) Example {
	example := Example{Images: []Image{{Path: s.path}}, Kind: cmp.Or(q.refusal(&s.view), Positive)}
	// A refusal is about the missing classes only.
	classes := slices.DeleteFunc(q.classes(), func(class string) bool { return s.kind(class) != example.Kind })
	for _, class := range classes {
		example.Objects = append(example.Objects, s.objects(class)...)
	}

	x, y := b.nouns[q.subject], b.nouns[q.other]
	var reply string
	if example.Kind.Refuses() {
		reply = b.refusal(&s.view, classes).String()
	} else {
		reply = sentence(q.answer(&s.view), x, y)
	}
	example.Messages = []chat.Message{chat.Ask(1, sentence(q.topic.wordings[q.wording], x, y)), chat.Reply(reply)}
	return example
}

func (b *switchBuilder) refusal(v *view, missing []string) protocol.Refusal {
	var refusal protocol.Refusal
	for _, class := range missing {
		object := b.nouns[class]
		refusal.Missing = append(refusal.Missing, object.name)
		if relation, anchor := b.together.clue(v, class); anchor != "" {
			refusal.Clues = append(refusal.Clues, protocol.Clue(object.name, object.isPlural, relation, b.nouns[anchor].name))
		}
	}
	return refusal
}
