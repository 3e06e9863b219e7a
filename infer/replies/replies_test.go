package replies

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// counter never gives the same answer twice.
type counter struct {
	calls int
	masks []chat.Mask
	err   error
}

func (c *counter) Generate(context.Context, infer.Request) (infer.Result, error) {
	c.calls++
	return infer.Result{Answer: fmt.Sprint("\xff\n", c.calls), StopReason: infer.Length, Masks: c.masks}, c.err
}

func open(t *testing.T, g infer.Generator, model string) *Cache {
	c := testkit.Must(Open(g, model))
	t.Cleanup(func() { testkit.Check(c.Close()) })
	return c
}

func question() infer.Request { return infer.Ask("Why?", imaging.New(3, 2, color.Black)) }

func TestAnAnswerIsKeptForItsModel(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	g := &counter{}
	first := testkit.Must(open(t, g, "org/a").Generate(t.Context(), question()))

	same, streamed := question(), ""
	same.Images[0] = image.NewGray(image.Rect(0, 0, 9, 9)).SubImage(image.Rect(4, 4, 7, 6))
	same.MaxTokens, same.OnText = infer.DefaultMaxTokens, func(piece string) { streamed += piece }
	c := open(t, g, "org/a")
	again := testkit.Must(c.Generate(t.Context(), same))
	if again.Answer != first.Answer || again.StopReason != infer.Length || streamed != first.Answer || c.Hits() != 1 || c.Misses() != 0 {
		t.Errorf("got %+v, streamed %q, with %d hits and %d misses", again, streamed, c.Hits(), c.Misses())
	}
	if other := testkit.Must(open(t, g, "org/b").Generate(t.Context(), question())); other.Answer == first.Answer {
		t.Error("two models share an answer")
	}
}

func TestWhateverDecidesTheAnswerIsInTheKey(t *testing.T) {
	shown := func(r *infer.Request) *chat.Part { return &r.Messages[0].Content[0] }
	seen := map[[32]byte]int{}
	for i, change := range []func(*infer.Request){
		func(*infer.Request) {},
		func(r *infer.Request) { r.Adapter = infer.Base },
		func(r *infer.Request) { r.MaxTokens = 1 },
		func(r *infer.Request) { r.Temperature = 1 },
		func(r *infer.Request) { r.Seed = 1 },
		func(r *infer.Request) { r.Messages[0].Role = chat.System },
		func(r *infer.Request) { r.Messages[0].Content[1].Text = "How?" },
		func(r *infer.Request) { r.Messages = append(r.Messages, chat.Reply("")) },
		func(r *infer.Request) { shown(r).Type = chat.TextPart },
		func(r *infer.Request) { shown(r).Object = true },
		func(r *infer.Request) { shown(r).Box = &chat.Box{X1: 1, Y1: 1} },
		func(r *infer.Request) { shown(r).Box = &chat.Box{X1: 1, Y1: 2} },
		func(r *infer.Request) { shown(r).Mask = &chat.Mask{Height: 2, Width: 3, Counts: "15"} },
		func(r *infer.Request) { shown(r).Mask = &chat.Mask{Height: 2, Width: 3, Counts: "24"} },
		func(r *infer.Request) { r.Images[0] = imaging.New(2, 3, color.Black) },
		func(r *infer.Request) { r.Images[0].(*image.NRGBA).Pix[20]++ },
	} {
		request := question()
		change(&request)
		if other, ok := seen[keyOf(request)]; ok {
			t.Errorf("changes %d and %d give one key", other, i)
		}
		seen[keyOf(request)] = i
	}
}

func TestErrorsMasksAndOpeningsAreNotKept(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	g := &counter{err: infer.ErrTooLong}
	c := open(t, g, "m")
	if _, err := c.Generate(t.Context(), question()); !errors.Is(err, infer.ErrTooLong) {
		t.Errorf("got %v", err)
	}
	g.err, g.masks = nil, []chat.Mask{{}}
	testkit.Must(c.Generate(t.Context(), question()))
	g.masks = nil
	opening := question()
	opening.Opening = &infer.Opening{Text: "Sorry"}
	for _, request := range []infer.Request{opening, question(), opening} {
		testkit.Must(c.Generate(t.Context(), request))
	}
	if g.calls != 5 || c.Misses() != 5 {
		t.Errorf("the model was asked %d times, with %d misses", g.calls, c.Misses())
	}
}
