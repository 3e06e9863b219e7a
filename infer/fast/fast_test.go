package fast

import (
	"context"
	"encoding/json"
	"errors"
	"image"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func fullChain() *fake {
	return scripted(refuses("ball"), proposes(region), proposes(ballBox), segments(ball), says("It is red."))
}

func TestParseSystem(t *testing.T) {
	for name, want := range map[string]System{"auto": Auto, "1": One, "2": Two} {
		same(t, name, testkit.Must(ParseSystem(name)), want)
	}
	_, err := ParseSystem("0")
	testkit.Mentions(t, err, `"0"`, "auto, 1 or 2")
}

func TestNewRefusesWhatCannotRun(t *testing.T) {
	for phrase, options := range map[string]Options{
		"system 3": {System: 3}, "1.5": {Threshold: 1.5}, "-0.1": {Threshold: -0.1}, "NaN": {Threshold: math.NaN()},
		`"switch"`: {Without: []Part{"switch"}}, "seg adapter": {Segment: true, Without: []Part{Seg}},
	} {
		_, err := New(scripted(), options)
		testkit.Mentions(t, err, phrase)
	}
	_, err := New(&fake{lacks: []string{switchAdapter}}, Options{})
	testkit.Mentions(t, err, "needs a switch adapter")
}

func TestBadRequests(t *testing.T) {
	one, asked := []image.Image{photo}, chat.Ask(1, question)
	for phrase, request := range map[string]infer.Request{
		"has 0":         infer.Ask(question),
		"has 2":         infer.Ask(question, photo, photo),
		"0 image parts": {Images: one},
		"no pixels":     infer.Ask(question, nil),
		"must end":      {Images: one, Messages: []chat.Message{asked, chat.Reply("Red.")}},
		"whole image":   {Images: one, Messages: []chat.Message{protocol.Search{}.AskBoxes(region)}},
		"negative":      {Images: one, Messages: []chat.Message{asked}, MaxTokens: -1},
	} {
		_, err := testkit.Must(New(scripted(), Options{})).Answer(t.Context(), request)
		testkit.Mentions(t, err, phrase)
	}
}

func TestEarlierTurnsAreKept(t *testing.T) {
	for imagesFirst := range 2 {
		earlier := []chat.Message{chat.Ask(imagesFirst, "Hello."), chat.Reply("Hi.")}
		request := infer.Request{Images: []image.Image{photo}, Messages: append(slices.Clone(earlier), chat.Ask(1-imagesFirst, question))}
		model := fullChain()
		model.answer(t, Options{}, request)

		same(t, "first call", model.requests[0].Messages, request.Messages)
		last := protocol.AskWithEvidence(question, whole, []protocol.Finding{{Name: "ball", Box: &ball, Mask: maskOf(ball)}})
		last.Content = last.Content[imagesFirst:]
		same(t, "last call", model.requests[4].Messages, append(earlier, last))
		same(t, "the user's own last turn", request.Messages[2].Text(), question)
	}
}

func TestJSON(t *testing.T) {
	fieldsOf := func(raw []byte) (fields map[string]json.RawMessage) {
		testkit.Check(json.Unmarshal(raw, &fields))
		return fields
	}
	namesOf := func(raw []byte) string { return strings.Join(slices.Sorted(maps.Keys(fieldsOf(raw))), " ") }

	quick := testkit.Must(json.Marshal(scripted(says("Red.")).ask(t, Options{}, question)))
	same(t, "fields", namesOf(quick),
		"answer evidence generated_tokens logprobs notes prompt_token_ids prompt_tokens seconds slow_probability stop_reason system timings token_ids trace")
	for name, want := range map[string]string{
		"system": "1", "slow_probability": "0.1", "notes": "[]",
		"evidence": `{"missing":[],"clues":[],"region":null,"objects":[],"absent":[]}`,
	} {
		same(t, name, string(fieldsOf(quick)[name]), want)
	}

	model := scripted(refuses("ball"), proposes(region), proposes(ballBox), segments(ball))
	slow := testkit.Must(json.Marshal(model.ask(t, Options{}, "Segment the ball.")))
	var parts struct {
		Evidence struct{ Objects []json.RawMessage }
		Trace    []json.RawMessage
	}
	testkit.Check(json.Unmarshal(slow, &parts))
	same(t, "an object", namesOf(parts.Evidence.Objects[0]), "box mask name proposed region")
	same(t, "its box", string(fieldsOf(parts.Evidence.Objects[0])["box"]), "[222,112,236,128]")
	same(t, "a step", namesOf(parts.Trace[0]), "adapter fallback prompt reply seconds stage view")
	same(t, "the mask", namesOf(fieldsOf(slow)["mask"]), "counts size")
	same(t, "the PNG's signature in base64", string(fieldsOf(slow)["mask_png"][1:11]), "iVBORw0KGg")
}

// interrupted is a model that is cancelled as it finishes a call.
type interrupted struct {
	*fake
	after  int
	cancel func()
}

func (m interrupted) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	if len(m.requests)+1 == m.after {
		defer m.cancel()
	}
	return m.fake.Generate(ctx, request)
}

func TestCancellingStopsTheChain(t *testing.T) {
	for after := 1; after < 5; after++ {
		ctx, cancel := context.WithCancel(t.Context())
		model := interrupted{fullChain(), after, cancel}
		_, err := testkit.Must(New(model, Options{})).Answer(ctx, infer.Ask(question, photo))
		if !errors.Is(err, context.Canceled) || len(model.requests) != after {
			t.Errorf("cancelled after call %d: got %v after %d calls", after, err, len(model.requests))
		}
	}
}

func TestAnErrorNamesItsStage(t *testing.T) {
	for calls, stage := range []string{"switch", "region", "boxes", "mask", "answer"} {
		_, err := testkit.Must(New(scripted(fullChain().script[:calls]...), Options{})).Generate(t.Context(), infer.Ask(question, photo))
		testkit.Mentions(t, err, stage+" stage", "not in the script")
	}
}
