package dataset

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	proposalRowsPerImage = 10
	boxedShare           = 0.36    // of all rows: box rows that have a box
	nonePerBoxed         = 2.0 / 3 // box rows that have none, for each of those
	regionsPerBoxRow     = 2.0 / 3
	tinyPerPlain         = 3 // boxed rows
	rowsPerPlainCrop     = 3 // each crop costs an encoder pass
	usualRowsPerTarget   = 8 // box rows at most, when no row count is given

	absentRegionShare = 0.3 // of the region rows
	plainRegionShare  = 0.2
	borrowedShare     = 0.4 // of the absent classes are looked for in another class's crop, given the choice
)

// ProposalOptions are the settings of [BuildProposal].
type ProposalOptions struct {
	Options
	Models
	// Rows is the number of rows in both splits together. With 0, every image gets about ten.
	Rows int
	// EncoderSize is as in [SwitchOptions].
	EncoderSize int
	// RegionSize is the side of the smallest region, as a share of the image's. With 0, it is [DefaultRegionSize].
	RegionSize float64
	// BoxStep, unless 0, grows each target box to a grid of this share of its crop. A small model
	// cannot predict a box's last digits, and their noise would drown what it can learn.
	BoxStep float64
}

// BuildProposal writes the data that teaches FAST's proposal adapter where in an image to look, and
// then to box each instance in that region or say that there is none.
//
// It writes fewer rows than were asked for when the sources have too few tiny objects.
// The same options and input give the same bytes.
func BuildProposal(ctx context.Context, options ProposalOptions) (*Dataset, error) {
	if !(options.BoxStep >= 0 && options.BoxStep <= 0.5) {
		return nil, fmt.Errorf("the box step must be between 0 and 0.5, not %v", options.BoxStep)
	}
	return course{
		name: "proposal",
		sizes: sizes{
			rows: options.Rows, rowsPerImage: proposalRowsPerImage, usualRows: proposalRowsPerImage,
			encoderSize: options.EncoderSize, regionSize: options.RegionSize,
		},
		Models: options.Models,
		describe: func(m *Manifest) {
			m.RegionSize, m.BoxStep = cmp.Or(options.RegionSize, DefaultRegionSize), options.BoxStep
		},
		lacking: lacksObjects + "; conversations need boxes from another source or a locator",
		usable:  func(_ *source.Image, v *view) bool { return v.hasTopics() },
		plan:    planProposal,
		takes:   []source.QueryKind{source.Asks, source.Refers},
		teach:   (*builder).proposalQuery, rowsPerQuery: 1.5,
	}.run(ctx, options.Options)
}

func planProposal(b *builder) int {
	p := proposalPlanner{builder: b, hunts: map[*photo][]*hunt{}}
	rows := b.planSplits(func(split Split, rows int) int { return p.plan(b.photos[split], rows) })
	for _, photo := range slices.Concat(b.photos[Train], b.photos[Val]) {
		asked := slices.ContainsFunc(p.hunts[photo], func(h *hunt) bool { return len(h.forRegion)+len(h.forBoxes) > 0 })
		b.assign(photo, asked, func() []Example { return p.examples(photo) })
	}
	return rows
}

// A hunt is the rows about one target.
type hunt struct {
	target
	boxes               []Box // in the crop; nil if the target is absent or unclear
	borrowed            bool  // the crop is another hunt's
	forRegion, forBoxes []question
}

type proposalPlanner struct {
	*builder
	hunts map[*photo][]*hunt
}

// plan chooses a split's rows afresh. The tiny targets' box rows set the pace for the others.
func (p proposalPlanner) plan(photos []*photo, rows int) int {
	for _, photo := range photos {
		delete(p.hunts, photo)
	}
	tiny := p.start(p.tinyTargets(photos))
	clearTiny := slices.DeleteFunc(slices.Clone(tiny), func(h *hunt) bool { return h.boxes == nil })
	wanted := portion(rows, boxedShare)
	wantedPlain := wanted / (tinyPerPlain + 1)
	tinyRows := deal(clearTiny, wanted-wantedPlain, p.askBoxes)
	enough := tinyRows == wanted-wantedPlain
	if len(clearTiny) == 0 {
		wantedPlain, enough = wanted, true
	} else {
		wantedPlain = min(wantedPlain, tinyRows/tinyPerPlain)
	}
	plain := p.start(p.plainTargets(photos, wantedPlain/rowsPerPlainCrop+1, func(t target) bool { return p.boxesIn(t) != nil }))
	plainRows := deal(plain, wantedPlain, p.askBoxes)

	tinyTwins, plainTwins := p.twins(photos, clearTiny), p.twins(photos, plain)
	planned := tinyRows + plainRows
	planned += deal(tinyTwins, portion(tinyRows, nonePerBoxed), p.askBoxes)
	planned += deal(plainTwins, min(portion(plainRows, nonePerBoxed), rows-planned), p.askBoxes)

	if !enough {
		rows = min(rows, planned+portion(planned, regionsPerBoxRow))
	}
	regions, absent := rows-planned, slices.Concat(tinyTwins, plainTwins)
	planned += deal(shuffled(p.rng, absent), int(absentRegionShare*float64(regions)), p.askRegion)
	planned += deal(plain, int(plainRegionShare*float64(regions)), p.askRegion)
	planned += deal(tiny, rows-planned, p.askRegion)
	planned += deal(slices.Concat(plain, absent), rows-planned, p.askRegion)
	return planned + deal(slices.Concat(clearTiny, absent), rows-planned, p.askBoxes)
}

func (p proposalPlanner) start(targets []target) []*hunt {
	hunts := make([]*hunt, len(targets))
	for i, t := range targets {
		hunts[i] = &hunt{target: t, boxes: p.boxesIn(t)}
		p.hunts[t.photo] = append(p.hunts[t.photo], hunts[i])
	}
	return hunts
}

func (p proposalPlanner) askRegion(h *hunt) bool { return p.ask(h, &h.forRegion) }
func (p proposalPlanner) askBoxes(h *hunt) bool  { return p.ask(h, &h.forBoxes) }

func (p proposalPlanner) ask(h *hunt, asked *[]question) bool {
	if p.rows == 0 && len(*asked) == usualRowsPerTarget {
		return false
	}
	q, ok := p.newQuestion(h.target, *asked)
	if ok {
		*asked = append(*asked, q)
	}
	return ok
}

// twins finds, for each hunt, a photo that lacks its class but shows its anchor. The same name and
// clue then lead to a box in one photo and to none in the other.
func (p proposalPlanner) twins(photos []*photo, hunts []*hunt) []*hunt {
	showing := rota[*photo]{"": shuffled(p.rng, photos)}
	for _, photo := range showing[""] {
		for _, class := range photo.classes(Positive) {
			showing[class] = append(showing[class], photo)
		}
	}
	type words struct{ class, clue string }
	earlier := map[words][]*hunt{}
	var twins []*hunt
	for _, h := range hunts {
		key := words{h.class, p.clueText(h.class, h.clue)}
		var twin *hunt
		showing.find(h.clue.anchor, func(photo *photo) bool {
			twin = p.startAbsent(photo, h.class, h.clue)
			return twin != nil
		})
		if twin != nil {
			earlier[key] = append(earlier[key], twin)
		} else if len(earlier[key]) > 0 {
			twin = pick(p.rng, earlier[key]) // which then takes twice the rows
		}
		if twin != nil {
			twins = append(twins, twin)
		}
	}
	return twins
}

// startAbsent starts a hunt for a class that a photo lacks, or returns nil. The hunt has a crop of
// its own or, since crops are costly, the one in use that shows most of the anchor.
func (p proposalPlanner) startAbsent(photo *photo, class string, c clue) *hunt {
	if photo.kind(class) != Absent || slices.ContainsFunc(p.hunts[photo], func(h *hunt) bool { return h.class == class }) {
		return nil
	}
	if c.anchor != "" {
		c.anchorBox = photo.find(c.anchor).chief()
	}
	extraCrops := 2 - min(len(photo.classes(Tiny)), 1)
	var crops []Box
	for _, h := range p.hunts[photo] {
		isExtra := photo.kind(h.class) == Absent && !h.borrowed
		if isExtra {
			extraCrops--
		}
		if isExtra || len(h.forBoxes) > 0 {
			crops = append(crops, h.crop)
		}
	}
	h := p.start([]target{p.absentTarget(photo, class, c)})[0]
	if h.borrowed = len(crops) > 0 && (extraCrops == 0 || p.rng.Float64() < borrowedShare); h.borrowed {
		h.crop = slices.MaxFunc(crops, func(a, b Box) int { return cmp.Compare(a.IoU(c.anchorBox), b.IoU(c.anchorBox)) })
	}
	return h
}

func (p proposalPlanner) examples(photo *photo) []Example {
	var examples []Example
	for _, h := range p.hunts[photo] {
		for _, q := range h.forRegion {
			examples = append(examples, h.regionExample(p.search(h.target, q)))
		}
		for _, q := range h.forBoxes {
			examples = append(examples, h.boxesExample(p.search(h.target, q), h.boxes, p.manifest.BoxStep))
		}
	}
	return examples
}

func (t target) regionExample(search protocol.Search) Example {
	messages := []chat.Message{search.AskRegion(), protocol.ReplyBoxes(t.whole(), t.region)}
	return Example{Kind: Region, Messages: messages, Objects: t.objectsIn(t.region.Contains)}
}

func (t target) boxesExample(search protocol.Search, boxes []Box, step float64) Example {
	messages := []chat.Message{search.AskBoxes(t.crop), protocol.ReplyBoxes(t.crop, onGrid(boxes, t.crop, step)...)}
	return Example{Kind: Boxes, Messages: messages, Objects: t.objectsIn(func(box Box) bool { return box.Intersect(t.crop).Area() > 0 })}
}

// objectsIn lists the target's single instances that are within a window, from left to right.
func (t target) objectsIn(within func(Box) bool) []Object {
	s := t.find(t.class)
	if s == nil {
		return []Object{{Name: t.class}}
	}
	var objects []Object
	for _, box := range slices.SortedFunc(slices.Values(s.singles()), compareLeftToRight) {
		if within(box) {
			objects = append(objects, Object{Name: t.class, Box: &box})
		}
	}
	return objects
}

// onGrid grows boxes to the nearest lines of a grid over their crop. Those that become equal are given once.
func onGrid(boxes []Box, crop Box, step float64) (grown []Box) {
	if step == 0 {
		return boxes
	}
	down := func(share float64) float64 { return math.Floor(share/step+rounding) * step }
	up := func(share float64) float64 { return min(math.Ceil(share/step-rounding)*step, 1) }
	for _, box := range boxes {
		b := box.In(crop)
		if b = (Box{X0: down(b.X0), Y0: down(b.Y0), X1: up(b.X1), Y1: up(b.Y1)}).OutOf(crop); !slices.Contains(grown, b) {
			grown = append(grown, b)
		}
	}
	return grown
}
