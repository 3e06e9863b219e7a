package fast

import (
	"context"
	"image"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

const (
	minRegionSide = 32 // in pixels; a narrower crop shows nothing that can be recognised
)

// A proposal is the proposal adapter's reply about a view. One that is understood and has no boxes says "none".
type proposal struct {
	view       geom.Box
	boxes      []geom.Box
	understood bool
}

// proposeRegion is equation 4: where to look, in whole pixels.
func (r *run) proposeRegion(ctx context.Context, search protocol.Search) (region geom.Box, err error) {
	first := !slices.ContainsFunc(r.result.Trace, func(step Step) bool { return step.Stage == RegionStage })
	proposed, err := r.propose(ctx, RegionStage, search.AskRegion(), r.whole, protocol.BoxTokens)
	switch {
	case err != nil:
		return geom.Box{}, err
	case len(proposed.boxes) == 0: // even "none", since only a close look can tell that
		r.fallBack("The region for the %s could not be read, so the whole image was searched.", search.Name())
		region = r.whole
	default:
		pixels := proposed.boxes[0].Pixels(r.bounds)
		if region = geom.Of(widen(pixels, r.bounds)); region != geom.Of(pixels) {
			r.fallBack("The region for the %s was only %d×%d pixels, so it was widened.", search.Name(), pixels.Dx(), pixels.Dy())
		}
	}
	if first {
		r.result.Evidence.Region = &region
		r.show()
	}
	return region, nil
}

// proposeBoxes is equation 5: a box for each instance in the region.
func (r *run) proposeBoxes(ctx context.Context, search protocol.Search, region geom.Box) (proposal, error) {
	proposed, err := r.propose(ctx, BoxesStage, search.AskBoxes(region), region, maxInstances*protocol.BoxTokens)
	switch {
	case err != nil || proposed.understood:
		return proposed, err
	case region != r.whole:
		r.fallBack("The boxes of the %s could not be read, so they were asked for again on the whole image.", search.Name())
		return r.proposeBoxes(ctx, search, r.whole)
	}
	r.fallBack("The boxes of the %s could not be read, so it is named but not located.", search.Name())
	return proposed, nil
}

func (r *run) propose(ctx context.Context, stage Stage, prompt chat.Message, view geom.Box, maxTokens int) (proposal, error) {
	ask := infer.Request{Messages: []chat.Message{prompt}, MaxTokens: maxTokens, Guess: protocol.GuessBoxes}
	reply, err := r.call(ctx, stage, proposalAdapter, ask)
	if err != nil {
		return proposal{}, err
	}
	boxes, understood := protocol.ParseBoxes(reply.Answer, r.frame(view), view)
	return proposal{view, boxes, understood}, nil
}

// widen grows a region's short sides about their middle, as far as the image allows.
func widen(region, bounds image.Rectangle) image.Rectangle {
	side := func(from, to, limit int) (int, int) {
		length := min(max(to-from, minRegionSide), limit)
		from = min(max((from+to-length)/2, 0), limit-length)
		return from, from + length
	}
	x0, x1 := side(region.Min.X, region.Max.X, bounds.Dx())
	y0, y1 := side(region.Min.Y, region.Max.Y, bounds.Dy())
	return image.Rect(x0, y0, x1, y1)
}
