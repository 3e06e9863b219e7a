package dataset

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	segRowsPerImage    = 4
	segmentShare       = 0.4 // of all rows
	segmentsPerImage   = 3   // at most
	absentSegmentShare = 0.1

	tinyOutlinedShare = 0.75 // of the box-mask rows, at most, while there are plain instances
	rowsPerTiny       = 3    // at most, while there are plain instances
	rowsPerInstance   = 2    // at least
	instancesPerCrop  = 3    // at most
)

// SegOptions are the settings of [BuildSeg].
type SegOptions struct {
	Options
	// Rows is the number of rows in both splits together. With 0, every image gets about four.
	Rows int
	// EncoderSize and RegionSize are as in [ProposalOptions]. The same values give the same crops.
	EncoderSize int
	RegionSize  float64
}

// BuildSeg writes the data that teaches FAST's seg adapter to give a mask: of a class in a whole
// image, and of the instance at a box in a region. The sources must have outlines.
//
// It writes fewer rows than were asked for when the sources cannot supply them.
// The same options and input give the same bytes.
func BuildSeg(ctx context.Context, options SegOptions) (*Dataset, error) {
	return course{
		name: "seg",
		sizes: sizes{
			rows: options.Rows, rowsPerImage: segRowsPerImage, usualRows: segRowsPerImage,
			encoderSize: options.EncoderSize, regionSize: options.RegionSize,
		},
		describe: func(m *Manifest) { m.RegionSize = cmp.Or(options.RegionSize, DefaultRegionSize) },
		lacking:  `the sources have no outlines on objects that are plainly visible or tiny; seg data needs masks, such as COCO's "segmentation" field`,
		usable: func(image *source.Image, v *view) bool {
			return slices.ContainsFunc(image.Instances, hasOutline) && (v.hasTopics() || len(v.areas()) > 0)
		},
		plan:  planSeg,
		takes: []source.QueryKind{source.Refers, source.Reasons}, outlined: true,
		teach: (*builder).segQuery, rowsPerQuery: 1,
	}.run(ctx, options.Options)
}

func hasOutline(i source.Instance) bool { return i.Outline.Exists() }

func planSeg(b *builder) int {
	p := segPlanner{builder: b, segments: map[*photo][]string{}, cutouts: map[*photo][]*cutout{}}
	rows := b.planSplits(func(split Split, rows int) int { return p.plan(b.photos[split], rows) })
	for _, photo := range slices.Concat(b.photos[Train], b.photos[Val]) {
		asked := slices.ContainsFunc(p.cutouts[photo], func(c *cutout) bool { return len(c.asked) > 0 })
		b.assign(photo, asked || len(p.segments[photo]) > 0, func() []Example { return p.examples(photo) })
	}
	return rows
}

// A cutout is the box-mask rows about one instance.
type cutout struct {
	target
	object Object
	asked  []question
}

type segPlanner struct {
	*builder
	segments map[*photo][]string // the classes to segment in the whole image
	cutouts  map[*photo][]*cutout
}

// plan chooses a split's rows afresh.
func (p segPlanner) plan(photos []*photo, rows int) int {
	for _, photo := range photos {
		delete(p.segments, photo)
		delete(p.cutouts, photo)
	}
	planned := p.planSegments(photos, portion(rows, segmentShare))
	planned += p.planCutouts(photos, rows-planned)
	if p.rows == 0 { // stuff has no box-mask rows
		photos = slices.DeleteFunc(slices.Clone(photos), (*photo).hasTopics)
	}
	return planned + deal(photos, rows-planned, p.addSegment)
}

func (p segPlanner) planSegments(photos []*photo, rows int) int {
	// Each absent class is one that another photo segments, so that its name says nothing.
	planned := deal(photos, min(len(photos), rows-portion(rows, absentSegmentShare)), p.addSegment)
	var shown []string
	for _, photo := range photos {
		shown = append(shown, p.segments[photo]...)
	}
	most := min(rows, segmentsPerImage*len(photos))
	// A label map proves nothing absent: a pixel has one class, so its "building" may be a house, with doors.
	planned += deal(shuffled(p.rng, photos), min(portion(most, absentSegmentShare), rows-planned), func(photo *photo) bool {
		for range min(len(shown), twinSearch) {
			if class := pick(p.rng, shown); photo.hasTopics() && photo.kind(class) == Absent && p.hasRoomFor(photo, class) {
				p.segments[photo] = append(p.segments[photo], class)
				return true
			}
		}
		return false
	})
	return planned + deal(photos, rows-planned, p.addSegment)
}

func (p segPlanner) hasRoomFor(photo *photo, class string) bool {
	return len(p.segments[photo]) < segmentsPerImage && !slices.Contains(p.segments[photo], class)
}

// addSegment adds a plain class whose every instance is known and has a mask.
func (p segPlanner) addSegment(photo *photo) bool {
	for _, class := range shuffled(p.rng, append(photo.classes(Positive), photo.areas()...)) {
		if !photo.exhaustive[class] || !p.hasRoomFor(photo, class) {
			continue
		}
		if masks, complete := p.masksOf(photo, isOf(class)); complete && slices.ContainsFunc(masks, hasArea) {
			p.maskOf(photo, unlabelled)
			p.segments[photo] = append(p.segments[photo], class)
			return true
		}
	}
	return false
}

func isOf(class string) func(source.Instance) bool {
	return func(i source.Instance) bool { return i.Class == class }
}

func (p segPlanner) planCutouts(photos []*photo, rows int) int {
	wanted := portion(rows, tinyOutlinedShare)
	var tiny, plain []*cutout
	for _, t := range p.tinyTargets(photos) {
		tiny = append(tiny, p.start(t, max(wanted/rowsPerInstance, 1)-len(tiny))...)
	}
	planned := deal(tiny, min(wanted, rowsPerTiny*len(tiny)), p.ask)
	p.plainTargets(photos, (rows-planned+rowsPerInstance-1)/rowsPerInstance, func(t target) bool {
		started := p.start(t, 1)
		plain = append(plain, started...)
		return len(started) > 0
	})
	planned += deal(plain, min(rows-planned, rowsPerInstance*len(plain)), p.ask)
	if p.rows > 0 {
		planned += deal(slices.Concat(tiny, plain), rows-planned, p.ask)
	}
	return planned
}

// start returns up to count of the instances that a target's crop shows whole.
func (p segPlanner) start(t target, count int) []*cutout {
	var started []*cutout
	for i, instance := range t.Instances {
		if len(started) >= min(count, instancesPerCrop) {
			break
		}
		if instance.Class != t.class || instance.Crowd || instance.Stuff || !t.crop.Contains(instance.Box) || !p.showsIn(t.crop, instance.Box) {
			continue
		}
		if drawn := p.maskOf(t.photo, i); drawn != nil && hasArea(*drawn) {
			crowds, _ := p.masksOf(t.photo, func(other source.Instance) bool { return other.Crowd && other.Class == t.class })
			started = append(started, &cutout{target: t, object: Object{Name: t.class, Box: &instance.Box, Mask: drawn, Ignore: unite(crowds)}})
		}
	}
	p.cutouts[t.photo] = append(p.cutouts[t.photo], started...)
	return started
}

func (p segPlanner) ask(c *cutout) bool {
	q, ok := p.newQuestion(c.target, c.asked)
	if ok {
		c.asked = append(c.asked, q)
	}
	return ok
}

func (p segPlanner) examples(photo *photo) []Example {
	var examples []Example
	for _, class := range p.segments[photo] {
		object, reply := Object{Name: class}, p.notThere(class)
		if s := photo.find(class); s != nil {
			masks, _ := p.masksOf(photo, isOf(class))
			object.Box, object.Mask, object.Ignore = new(s.bounds()), unite(masks), p.maskOf(photo, unlabelled)
			reply = protocol.MaskReply
		}
		x := p.nouns[class]
		request := chat.Ask(1, fmt.Sprintf(strings.Replace(pick(p.rng, protocol.SegmentRequests), " is ", " "+x.be()+" ", 1), x.name))
		examples = append(examples, Example{Kind: Segment, Messages: []chat.Message{request, chat.Reply(reply)}, Objects: []Object{object}})
	}
	for _, c := range p.cutouts[photo] {
		for _, q := range c.asked {
			request := p.search(c.target, q).AskMask(c.crop, propose(p.rng, *c.object.Box, c.crop))
			messages := []chat.Message{request, chat.Reply(protocol.MaskReply)}
			examples = append(examples, Example{Kind: Outlined, Messages: messages, Objects: []Object{c.object}})
		}
	}
	return examples
}
