package fast

import (
	"context"
	"fmt"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	maskTokens = 64  // room for a sentence with a [SEG] in it
	maskReach  = 0.2 // how far a mask may pass its box, as a share of the region's size
)

// outline is equation 6: the object with its mask, and with its box tightened to that.
func (r *run) outline(ctx context.Context, search protocol.Search, object Object) (Object, error) {
	reply, err := r.askForMask(ctx, search.AskMask(object.Region, object.Box), r.options.ForceMask)
	if err != nil {
		return Object{}, err
	}
	if all := joinMasks(reply.Masks); all != nil {
		reach := object.Box.Grow(maskReach*object.Region.Width(), maskReach*object.Region.Height())
		if near := all.Clip(reach.Pixels(r.bounds)); near.Area() > 0 {
			object.Box, object.Mask = geom.Of(near.Bounds()), &near
			return object, nil
		}
	}
	r.fallBack("There was no mask at the box, so the box stands alone.")
	r.note("A box of the %s has no mask.", object.Name)
	return object, nil
}

// findByMask stands in for equations 4 to 6 where there is no proposal adapter: LISA's request, on the whole image.
func (r *run) findByMask(ctx context.Context, search protocol.Search) ([]protocol.Finding, error) {
	reply, err := r.askForMask(ctx, chat.Ask(1, fmt.Sprintf(protocol.SegmentRequests[0], search.Name())), r.options.ForceMask)
	if err != nil {
		return nil, err
	}
	all := joinMasks(reply.Masks)
	switch {
	case all == nil && protocol.SaysNotThere(reply.Answer):
		return r.absent(search), nil
	case all == nil || all.Area() == 0:
		r.fallBack("The mask of the %s is missing or empty, so it is named but not located.", search.Name())
		return unlocated(search), nil
	}
	return r.found(Object{Name: search.Name(), Box: geom.Of(all.Bounds()), Mask: all, Region: r.whole}), nil
}

func (r *run) askForMask(ctx context.Context, prompt chat.Message, force bool) (infer.Result, error) {
	ask := infer.Request{Messages: []chat.Message{prompt}, MaxTokens: maskTokens, Guess: guessMaskReply}
	if force {
		ask.Opening = &infer.Opening{Text: protocol.MaskReply, Threshold: always}
	}
	return r.call(ctx, MaskStage, segAdapter, ask)
}

func guessMaskReply(reply string) string {
	if rest, begun := strings.CutPrefix(protocol.MaskReply, reply); begun {
		return rest
	}
	return ""
}

// joinMasks returns the union of some masks, or nil if there are none.
func joinMasks(masks []mask.Mask) *mask.Mask {
	if len(masks) == 0 {
		return nil
	}
	union := mask.Union(masks[0], masks[1:]...)
	return &union
}
