package fast

import (
	"cmp"
	"context"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// refusalTokens is the room that a refusal gets, however short the user wants the answer.
const refusalTokens = infer.DefaultMaxTokens

// chooseSystem is equations 2 and 3. It sets the result's system, and returns the switch adapter's
// reply: System 1's answer, or the refusal that starts System 2.
func (r *run) chooseSystem(ctx context.Context, ask infer.Request) (infer.Result, error) {
	greedyRefusal := refusable(infer.Request{Messages: ask.Messages, MaxTokens: refusalTokens}, always)
	switch r.options.System {
	case One:
		ask = refusable(ask, never)
	case Two:
		ask = greedyRefusal
	default:
		ask = refusable(ask, r.options.Threshold)
		ask.Opening.Greedy = r.options.Threshold == 0
	}
	reply, err := r.call(ctx, SwitchStage, switchAdapter, ask)
	if err != nil {
		return infer.Result{}, err
	}
	r.result.System, r.result.SlowProbability = One, reply.Opening.Probability

	_, triggered := protocol.ParseRefusal(reply.Answer)
	opened := reply.Opening.Taken
	if r.options.System == One || !opened && !triggered {
		return reply, nil
	}
	r.result.System = Two
	if !opened {
		r.note("The reply did not open with a refusal, but held one anyway.")
	}
	cutShort := reply.StopReason == infer.Length && cmp.Or(ask.MaxTokens, infer.DefaultMaxTokens) < refusalTokens
	if cutShort || reply.StopReason == infer.Stopped || ask.Temperature > 0 {
		// The settings were meant for an answer, and which of the two would come was not known.
		return r.call(ctx, SwitchStage, switchAdapter, greedyRefusal)
	}
	return reply, nil
}

// WithoutRefusal makes a request one that the switch adapter must answer in one look.
func WithoutRefusal(request infer.Request) infer.Request {
	request.Adapter = switchAdapter
	return refusable(request, never)
}

// refusable lets a request be refused if the refusal's probability reaches a threshold.
func refusable(request infer.Request, threshold float64) infer.Request {
	request.Opening = &infer.Opening{Text: protocol.RefusalOpening, Rest: protocol.RefusalRest, Threshold: threshold}
	request.Guess = func(reply string) string {
		if _, refuses := protocol.ParseRefusal(reply); !refuses {
			return "" // a wrong guess would slow an answer down
		}
		return protocol.GuessRefusal(reply)
	}
	return request
}
