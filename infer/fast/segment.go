package fast

import (
	"context"
	"errors"
	"fmt"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// maskAnswer is the answer that goes with a mask from the chain of evidence.
const maskAnswer = "Here is the mask."

// segment answers a request for a mask. The switch adapter only chooses the system and names objects.
func (r *run) segment(ctx context.Context) error {
	if !r.uses(Seg) {
		if r.model.HasAdapter(segAdapter) {
			return errors.New("a request to segment needs the seg adapter, which is left out")
		}
		return errors.New("a request to segment needs a seg adapter, and none is loaded")
	}
	ask := infer.Request{Messages: r.endingWith(chat.Ask(1, r.question))}
	if r.options.System == One { // only the refusal's probability is wanted
		ask.MaxTokens = 1
	}
	reply, err := r.chooseSystem(ctx, ask)
	if err != nil {
		return err
	}
	if r.result.System == One {
		r.show()
		return r.segmentAtOnce(ctx)
	}
	findings, err := r.gatherEvidence(ctx, reply.Answer)
	if err != nil {
		return err
	}
	var masks []mask.Mask
	for _, object := range r.result.Evidence.Objects {
		if object.Mask != nil {
			masks = append(masks, *object.Mask)
		}
	}
	switch {
	case len(masks) > 0:
		if err := r.setMask(masks); err != nil {
			return err
		}
		r.concludeWith(maskAnswer, reply)
	case r.allAbsent(findings):
		r.concludeWith(notThere(r.result.Evidence.Absent), reply)
	default:
		r.fallBack("The search gave no mask, so the seg adapter was asked on the whole image.")
		return r.segmentAtOnce(ctx)
	}
	return nil
}

// segmentAtOnce puts the user's own words to the seg adapter, on the whole image.
func (r *run) segmentAtOnce(ctx context.Context) error {
	asked := chat.Ask(1, r.lastTurn().Text())
	reply, err := r.askForMask(ctx, asked, r.options.ForceMask)
	if err == nil && len(reply.Masks) == 0 && !protocol.SaysNotThere(reply.Answer) {
		r.fallBack("The reply neither gives a mask nor says that the object is absent, so a mask was forced.")
		reply, err = r.askForMask(ctx, asked, true)
	}
	if err == nil && len(reply.Masks) > 0 {
		err = r.setMask(reply.Masks)
	}
	if err != nil {
		return err
	}
	reply.Masks = nil // the result's mask stands for them
	r.conclude(reply, reply.Answer)
	return nil
}

// setMask makes the union of some masks the result's.
func (r *run) setMask(masks []mask.Mask) error {
	union := joinMasks(masks)
	png, err := union.PNG()
	if err != nil {
		return fmt.Errorf("drawing the mask: %w", err)
	}
	if union.Area() == 0 {
		r.note("The mask is empty.")
	}
	r.result.Mask, r.result.MaskPNG = union, png
	r.show()
	return nil
}
