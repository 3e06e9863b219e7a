package dataset

import (
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/mask"
)

const badOutline source.Reason = "bad outline"

// unlabelled stands in place of an instance's index for the pixels that nobody labelled.
const unlabelled = -1

// maskOf returns the upright mask of one of a photo's instances, or nil if it has no sound outline.
// A bad one joins the job's problems. An outline is drawn once, when it is first asked for.
func (j *job) maskOf(p *photo, index int) *Mask {
	outline := p.Ignore
	if index != unlabelled {
		outline = p.Instances[index].Outline
	}
	if drawn, known := p.masks[index]; known || !outline.Exists() {
		return drawn
	}
	if p.masks == nil {
		p.masks = map[int]*Mask{}
	}
	p.masks[index] = nil
	height, width := p.Height, p.Width
	if p.turn != 0 {
		height, width = width, height
	}
	drawn, err := outline.Mask(height, width)
	if err != nil {
		j.rejectUnread(*p.Reject(badOutline, "%v", err))
		return nil
	}
	if p.turn != 0 {
		drawn = drawn.Upright(p.turn)
	}
	p.masks[index] = &drawn
	return &drawn
}

// masksOf returns the masks of a photo's instances that pass a test, and reports whether all have one.
func (j *job) masksOf(p *photo, test func(source.Instance) bool) (masks []Mask, complete bool) {
	complete = true
	for i, instance := range p.Instances {
		if !test(instance) {
			continue
		}
		if drawn := j.maskOf(p, i); drawn != nil {
			masks = append(masks, *drawn)
		} else {
			complete = false
		}
	}
	return masks, complete
}

// unite returns the union of some masks, or nil for none.
func unite(masks []Mask) *Mask {
	if len(masks) == 0 {
		return nil
	}
	return new(mask.Union(masks[0], masks[1:]...))
}

func hasArea(m Mask) bool { return m.Area() > 0 }
