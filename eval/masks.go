package eval

import (
	"fmt"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// A maskLabel is the pixels to find, and those that count nowhere.
type maskLabel struct{ target, ignored mask.Mask }

// gradeMask follows LISA: the score is the IoU, and 1 if nothing was to be drawn and nothing was. No mask is an empty one.
func gradeMask(it *item, p Prediction) Verdict {
	label := it.facts.(maskLabel)
	target, drawn := label.target, mask.Mask{Height: label.target.Height, Width: label.target.Width}
	v := Verdict{Wanted: fmt.Sprintf("%d pixels", target.Area()), Got: "no mask"}
	fits := p.Mask == nil || (p.Mask.Height == target.Height && p.Mask.Width == target.Width)
	switch {
	case !fits:
		v.Got = fmt.Sprintf("a %dx%d mask of a %dx%d image", p.Mask.Width, p.Mask.Height, target.Width, target.Height)
	case p.Mask != nil:
		drawn, v.Got = *p.Mask, fmt.Sprintf("%d pixels", p.Mask.Area())
	}
	v.Intersection, v.Union = mask.Overlap(target.Minus(label.ignored), drawn.Minus(label.ignored))
	if v.Score = credit(fits); v.Union > 0 {
		v.Score = float64(v.Intersection) / float64(v.Union)
	}
	v.Unparsed = !fits || (p.Mask == nil && v.Union > 0)
	return v
}

func idealMask(it *item) Prediction {
	return Prediction{Answer: protocol.MaskReply, Mask: new(it.facts.(maskLabel).target)}
}

// cumulativeIoU is cIoU: all intersections over all unions. gIoU is the mean score.
func cumulativeIoU(verdicts []Verdict) float64 {
	var shared, either int
	for i := range verdicts {
		shared, either = shared+verdicts[i].Intersection, either+verdicts[i].Union
	}
	return percent(float64(shared), float64(either))
}

func maskParts(verdicts []Verdict) []Part {
	parts := []Part{{"cIoU", cumulativeIoU(verdicts), len(verdicts)}, {"gIoU", meanScore(verdicts), len(verdicts)}}
	return append(parts, named("%s gIoU", meanOfGroups(verdicts))...)
}

// readAnnotated reads a source of annotated images, all of whose records must be sound.
func (l *loader) readAnnotated(spec source.Spec) ([]source.Image, error) {
	images, faults, err := spec.ReadImages(l.ctx, nil)
	if err != nil {
		return nil, err
	}
	return images, problems.Report("the references have bad records", faults)
}

// maskItem asks for a query's mask as the seg adapter is trained to be asked. The caller gives it an id and a picture.
func maskItem(image *source.Image, query source.Query) (*item, error) {
	it := &item{origin: query.File + ": " + query.Record, prompt: protocol.AskForMasks(query.Text), answers: []string{protocol.MaskReply}, isMask: true}
	if query.Kind == source.Refers {
		it.prompt = fmt.Sprintf(protocol.SegmentRequests[0], protocol.Bare(query.Text))
	}
	empty := mask.Mask{Height: image.Height, Width: image.Width}
	label := maskLabel{empty, empty}
	var err error
	if len(query.Targets) > 0 {
		label.target, err = image.Instances[query.Targets[0]].Outline.Mask(image.Height, image.Width)
	}
	if err == nil && image.Ignore.Exists() {
		label.ignored, err = image.Ignore.Mask(image.Height, image.Width)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", it.origin, err)
	}
	it.facts = label
	return it, nil
}
