package fast

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"
	"time"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// Thresholds that force an [infer.Opening], and that forbid it.
const (
	always = 0
	never  = 2
)

// A run is one answer in the making. It keeps the record of the calls to the model.
type run struct {
	*Pipeline
	request  infer.Request
	question string
	bounds   image.Rectangle // of the image, moved to 0, 0
	whole    geom.Box        // the same, as a box

	result  Result
	timings infer.Timings
}

func newRun(p *Pipeline, request infer.Request) *run {
	bounds := image.Rectangle{Max: request.Images[0].Bounds().Size()}
	r := &run{Pipeline: p, request: request, bounds: bounds, whole: geom.Of(bounds), result: emptyResult()}
	r.question = r.lastTurn().Text()
	return r
}

func (r *run) lastTurn() chat.Message { return r.request.Messages[len(r.request.Messages)-1] }

// endingWith returns the user's conversation with another last turn, whose first part is the whole
// image. That part is dropped if an earlier turn shows the image.
func (r *run) endingWith(turn chat.Message) []chat.Message {
	earlier := r.request.Messages[:len(r.request.Messages)-1]
	turn.Content = turn.Content[chat.CountImages(earlier):]
	return append(slices.Clone(earlier), turn)
}

// call puts a request about the source image to an adapter, and adds it to the trace.
func (r *run) call(ctx context.Context, stage Stage, adapter string, request infer.Request) (infer.Result, error) {
	if err := ctx.Err(); err != nil {
		return infer.Result{}, err
	}
	shown := chat.ImageParts(request.Messages)
	request.Adapter, request.Images = adapter, slices.Repeat(r.request.Images, len(shown))
	started := time.Now()
	reply, err := r.model.Generate(ctx, request)
	// A rambling refusal can overflow a later prompt. That counts as an empty reply, from which every search falls back.
	unasked := errors.Is(err, infer.ErrTooLong) && adapter != switchAdapter
	if err != nil && !unasked {
		return infer.Result{}, fmt.Errorf("FAST's %s stage: %w", stage, err)
	}
	step := Step{Stage: stage, Adapter: adapter, View: r.whole, Reply: reply.Answer, Seconds: time.Since(started).Seconds()}
	if crop := shown[0].Box; crop != nil {
		step.View = *crop
	}
	respelled := protocol.Reframe(request.Messages, r.frame(step.View))
	step.Prompt = transcribe(respelled[len(respelled)-1])
	r.result.Trace = append(r.result.Trace, step)
	if unasked {
		r.fallBack("The prompt did not fit the context.")
	}
	r.spend(reply, len(reply.TokenIDs))
	return reply, nil
}

func (r *run) spend(reply infer.Result, generated int) {
	timings := reply.Timings
	r.result.PromptTokens += len(reply.PromptTokenIDs)
	r.result.GeneratedTokens += generated
	r.timings.Prefill += timings.Prefill
	r.timings.Decode += timings.Decode
	r.timings.Device += timings.Device
}

func (r *run) frame(view geom.Box) geom.Box { return r.model.Frame(view.Pixels(r.bounds)) }

func transcribe(turn chat.Message) string {
	var text strings.Builder
	for _, part := range turn.Content {
		if part.Type == chat.ImagePart {
			part.Text = "<image>"
		}
		text.WriteString(part.Text)
	}
	return text.String()
}

// fallBack records what is done about the latest reply, which could not be used.
func (r *run) fallBack(format string, args ...any) {
	step := &r.result.Trace[len(r.result.Trace)-1]
	step.Fallback = strings.TrimSpace(step.Fallback + " " + fmt.Sprintf(format, args...))
}

func (r *run) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.result.Notes, note) {
		r.result.Notes = append(r.result.Notes, note)
	}
}

// show gives OnStep a copy of the result so far, with any objects that still wait for their masks.
func (r *run) show(waiting ...Object) {
	if r.request.OnStep == nil {
		return
	}
	soFar := r.result
	// A step's fallback is written after the step. Other lists only grow, and nothing behind a pointer changes.
	soFar.Trace = slices.Clone(soFar.Trace)
	soFar.Evidence.Objects = append(slices.Clone(soFar.Evidence.Objects), waiting...)
	r.request.OnStep(soFar)
}

// heldText keeps the pieces of a reply from the user until it is known to be the answer.
type heldText []string

func (h *heldText) add(piece string) { *h = append(*h, piece) }

// conclude makes a reply the answer, and passes on the pieces of it that the user has yet to get.
func (r *run) conclude(reply infer.Result, pieces ...string) {
	r.result.Result = reply
	if r.request.OnText != nil {
		for _, piece := range pieces {
			r.request.OnText(piece)
		}
	}
}

// concludeWith makes a fixed sentence the answer, in place of a reply.
func (r *run) concludeWith(sentence string, replaced infer.Result) {
	sentence = infer.NewStopper(r.request.Stop).End(sentence)
	r.conclude(infer.Result{
		Answer: sentence, StopReason: infer.EndOfTurn,
		PromptTokenIDs: replaced.PromptTokenIDs, TokenIDs: []int{}, LogProbs: []float64{},
	}, sentence)
}
