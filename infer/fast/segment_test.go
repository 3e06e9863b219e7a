package fast

import (
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const order = "Please segment the ball."

func TestSegmenting(t *testing.T) {
	for name, test := range map[string]struct {
		script  []line
		answer  string
		mask    *chat.Mask
		remarks []string
	}{
		"at once":         {[]line{says("Yes."), segments(ball, farAway)}, protocol.MaskReply, maskOf(ball, farAway), nil},
		"at once, empty":  {[]line{says("Yes."), segments(geom.Box{})}, protocol.MaskReply, maskOf(), []string{"is empty"}},
		"at once, absent": {[]line{says("No."), noMask}, noMask.text, nil, nil},
		"by search": {
			[]line{refuses("ball"), proposes(region), proposes(ballBox, farAway), segments(ball), segments(farAway)},
			maskAnswer, maskOf(ball, farAway), nil,
		},
		"by search, absent": {[]line{refuses("ball"), proposes(region), none}, "There is no ball in the image.", nil, nil},
		"by search, in vain": {
			[]line{refuses("ball"), proposes(whole), babbles, segments(ball)}, protocol.MaskReply, maskOf(ball), []string{"gave no mask"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := scripted(test.script...).ask(t, Options{}, order)
			same(t, "question for the switch", result.Trace[0].Prompt, "<image>Can you see the ball in this picture?")
			same(t, "answer", result.Answer, test.answer)
			same(t, "mask", result.Mask, test.mask)
			var png []byte
			if test.mask != nil {
				png = testkit.Must(test.mask.PNG())
			}
			same(t, "PNG", result.MaskPNG, png)
			remarks(t, result, test.remarks...)
		})
	}
}

func TestTheSegAdapterGetsTheUsersWords(t *testing.T) {
	for _, words := range []string{order, "the thing that rolls"} {
		result := scripted(says("Yes."), segments(ball)).ask(t, Options{Segment: true}, words)
		same(t, "prompt", result.Trace[1].Prompt, "<image>"+words)
	}
}

func TestGenerateGivesTheMask(t *testing.T) {
	var generator infer.Generator = testkit.Must(New(scripted(says("Yes."), segments(ball, farAway)), Options{}))
	same(t, "masks", testkit.Must(generator.Generate(t.Context(), infer.Ask(order, photo))).Masks, []chat.Mask{*maskOf(ball, farAway)})
}

func TestSegmentingNeedsTheSegAdapter(t *testing.T) {
	_, err := testkit.Must(New(&fake{lacks: []string{segAdapter}}, Options{})).Answer(t.Context(), infer.Ask(order, photo))
	testkit.Mentions(t, err, "seg adapter", "none is loaded")
	_, err = testkit.Must(New(scripted(), noSeg)).Answer(t.Context(), infer.Ask(order, photo))
	testkit.Mentions(t, err, "seg adapter", "left out")
}

func TestAnUnreadableSegReplyIsNotAbsence(t *testing.T) {
	model := scripted(says("Yes."), rambles, segments(ball))
	result := model.ask(t, Options{}, "Segment the ball.")
	same(t, "mask", result.Mask, maskOf(ball))
	same(t, "opening", model.requests[2].Opening.Threshold, always)
	remarks(t, result, "a mask was forced")

	result = scripted(refuses("ball"), rambles, says("Red.")).ask(t, Options{Without: []Part{Proposal}}, question)
	same(t, "absent", result.Evidence.Absent, []string{})
	remarks(t, result, "named but not located")
}
