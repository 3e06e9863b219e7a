package dataset

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

var clause = regexp.MustCompile(`(?i)\b(?:is|are|has|have)\b`)

// proposalQuery returns where to look for a query's objects, and their boxes there if no other instance could be meant.
func (b *builder) proposalQuery(p *photo, q query) (examples []Example) {
	search := protocol.Search{Question: q.Text}
	if q.Kind == source.Refers {
		search.Object = protocol.Bare(q.Text)
		search.Question, _ = protocol.ParseSegmentRequest("Segment the " + search.Object)
	}
	if q.Region != nil {
		if q.Region.Area() == 0 || (q.Kind == source.Refers && clause.MatchString(q.Text)) { // a statement names nothing
			return nil
		}
		region := *q.Region
		if q.Kind == source.Refers { // its box is tight, and the same prompt must always lead to a window
			x, y := region.Center()
			if region, _ = (grid{p.whole(), b.regionSize}).region(region, nil, x, y); region == p.whole() {
				return nil
			}
		}
		messages := []chat.Message{search.AskRegion(), protocol.ReplyBoxes(p.whole(), region)}
		return []Example{{Kind: Region, Messages: messages, Objects: []Object{{Name: cmp.Or(search.Object, "region"), Box: q.Region}}}}
	}
	narrow, all := b.narrowed(p, q)
	for i, class := range p.targetClasses(q) {
		t := b.newTarget(narrow, class)
		if q.Kind == source.Asks {
			search.Object, search.Clue = b.nouns[class].name, b.clueText(class, t.clue)
		}
		if i == 0 && q.clue != "" {
			search.Clue = q.clue
		}
		if t.region != p.whole() { // which would teach nothing about where to look
			examples = append(examples, t.regionExample(search))
		}
		if boxes := b.boxesIn(t); boxes != nil && (all || q.Kind == source.Refers) {
			examples = append(examples, t.boxesExample(search, boxes, b.manifest.BoxStep))
		}
	}
	return examples
}

// segQuery returns the mask of what a phrase picks out, or the masks that answer a question.
func (b *builder) segQuery(p *photo, q query) []Example {
	var objects []Object
	var masks []Mask
	for _, index := range q.Targets {
		drawn := b.maskOf(p, index)
		if drawn == nil || !hasArea(*drawn) {
			return nil
		}
		instance := p.Instances[index]
		objects, masks = append(objects, Object{Name: instance.Class, Box: &instance.Box, Mask: drawn, Ignore: b.maskOf(p, unlabelled)}), append(masks, *drawn)
	}
	if len(objects) == 0 {
		return nil
	}
	reply := q.Answer
	if reply == "" {
		objects, reply = slices.Clip(objects[:1]), protocol.MaskReply
		if len(masks) > 1 {
			objects[0].Mask = unite(masks)
			objects[0].Box = new(geom.Of(objects[0].Mask.Bounds()))
		}
	}
	kind, request := Reasoning, protocol.AskForMasks(q.Text)
	if q.Kind == source.Refers {
		kind, request = Referring, fmt.Sprintf(pick(b.randomOn(p, q), protocol.SegmentRequests), protocol.Bare(q.Text))
	}
	return []Example{{Kind: kind, Messages: []chat.Message{chat.Ask(1, request), chat.Reply(reply)}, Objects: objects}}
}
