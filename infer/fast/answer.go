package fast

import (
	"context"
	"errors"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// answer answers a question in words.
func (r *run) answer(ctx context.Context) error {
	var held heldText
	ask := r.askForAnswer(r.request.Messages)
	if r.options.System == Auto { // the trigger may come anywhere in the reply
		ask.OnText = held.add
	}
	reply, err := r.chooseSystem(ctx, ask)
	if err != nil {
		return err
	}
	if r.result.System == One {
		r.show()
		r.conclude(reply, held...)
		return nil
	}
	if r.options.CoFFT != nil {
		return r.answerByCoFFT(ctx)
	}
	findings, err := r.gatherEvidence(ctx, reply.Answer)
	if err != nil {
		return err
	}
	return r.answerFrom(ctx, findings)
}

func (r *run) answerByCoFFT(ctx context.Context) error {
	r.show()
	ask := r.askForAnswer(r.request.Messages)
	ask.Adapter, ask.Images, ask.OnStep = infer.Base, r.request.Images, r.request.OnStep
	reasoned, err := r.options.CoFFT.Answer(ctx, ask)
	r.result.CoFFT = &reasoned
	r.spend(reasoned.Result, reasoned.GeneratedTokens)
	r.conclude(reasoned.Result)
	return err
}

// answerFrom is equation 7: the answer, from the image, the question and the chain of evidence.
func (r *run) answerFrom(ctx context.Context, findings []protocol.Finding) error {
	var held heldText
	ask := r.askForAnswer(r.endingWith(protocol.AskWithEvidence(r.question, r.whole, findings)))
	ask.Opening = &infer.Opening{Text: protocol.RefusalOpening, Threshold: never}
	allAbsent := r.allAbsent(findings)
	if allAbsent {
		ask.OnText = held.add
	}
	reply, err := r.call(ctx, AnswerStage, switchAdapter, ask)
	for last := len(ask.Messages) - 1; errors.Is(err, infer.ErrTooLong); {
		shorter, dropped := protocol.DropCloseUp(ask.Messages[last])
		if !dropped {
			r.note("The context has no room for the evidence, so the answer is from the image alone.")
			ask.Messages = r.request.Messages
			reply, err = r.call(ctx, AnswerStage, switchAdapter, ask)
			break
		}
		r.note("The context has no room for every close-up, so some objects are given by their boxes alone.")
		ask.Messages[last] = shorter
		reply, err = r.call(ctx, AnswerStage, switchAdapter, ask)
	}
	if err != nil {
		return err
	}
	_, triggered := protocol.ParseRefusal(reply.Answer)
	if allAbsent && (triggered || reply.Opening.Greedy) {
		r.note("Every missing object is absent and the switch adapter would still refuse, so the answer is a fixed sentence.")
		r.concludeWith(notThere(r.result.Evidence.Absent), reply)
		return nil
	}
	r.conclude(reply, held...)
	return nil
}

// askForAnswer returns a request with the user's settings.
func (r *run) askForAnswer(messages []chat.Message) infer.Request {
	user := r.request
	return infer.Request{
		Messages: messages, MaxTokens: user.MaxTokens, Temperature: user.Temperature, TopP: user.TopP, Seed: user.Seed,
		Stop: user.Stop, Alternatives: user.Alternatives, OnText: user.OnText,
	}
}

// allAbsent reports whether every missing object was searched for, and is not there.
func (r *run) allAbsent(findings []protocol.Finding) bool {
	mayBeThere := func(f protocol.Finding) bool { return !f.Absent }
	return len(findings) > 0 && len(r.result.Evidence.Missing) <= maxSearches && !slices.ContainsFunc(findings, mayBeThere)
}

func notThere(names []string) string {
	if len(names) == 0 || slices.Equal(names, []string{protocol.Search{}.Name()}) {
		return protocol.NotThere("such object")
	}
	return protocol.NotThere(names...)
}
