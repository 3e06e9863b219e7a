package engine

import (
	"context"
	"image"
	"slices"
	"time"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

var _ cofft.Model = (*Engine)(nil)

// Examine implements [cofft.Model]. A device holds one session at a time, and goes on with other requests between its passes.
func (e *Engine) Examine(ctx context.Context, task cofft.Task, reason func(cofft.Session) error) error {
	if err := task.Request.CheckOneImage(); err != nil {
		return err
	}
	r, err := e.take()
	if err != nil {
		return err
	}
	defer r.done()
	s := &session{ctx: ctx, task: task, replica: r, seen: &e.seen}
	if s.Variant, err = r.choose(task.Request.Adapter); err != nil {
		return err
	}
	if err := s.prepare(); err != nil {
		return err
	}
	if err := r.examining.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.examining.Release(1)
	return tensor.Catch(func() {
		defer func() { s.whole.Free(); s.zoomed.Free() }()
		s.start()
		tensor.Check(reason(s))
	})
}

// A session has a thread on the whole image, whose attention is read, and another on the latest crop.
// A crop is enlarged to the image's size, so both have the same prompt.
type session struct {
	*model.Variant
	ctx     context.Context
	task    cofft.Task
	replica *replica
	seen    *seenImages

	view                  model.View
	layers                []int
	prompt                prompt.Prompt
	question, description text
	cells                 []int // the places of the grid's tokens
	known                 cofft.Prompt

	whole, zoomed *generate.Thread
	crop          image.Rectangle // that zoomed has read
	encoding      time.Duration
}

// A text is a span of a prompt's tokens.
type text struct {
	prompt.Span
	ids []int // the whole prompt's
}

// prepare does the host's part of the work.
func (s *session) prepare() (err error) {
	if s.task.Layers != "" {
		if s.layers, err = s.task.Layers.Of(s.Decoder.Layers); err != nil {
			return err
		}
	}
	messages := s.task.Request.Messages
	question := messages[len(messages)-1].Text()
	instructed := question
	if s.task.Instruction != "" {
		instructed += "\n" + s.task.Instruction
	}
	var views []model.View
	if s.prompt, views, err = render(s.Variant, s.asking(instructed)); err != nil {
		return err
	}
	s.view = views[0]
	unasked, _, err := render(s.Variant, s.asking(""))
	if err != nil {
		return err
	}
	if s.question, err = s.find(question, unasked); err != nil {
		return err
	}
	if s.description, err = s.find(s.task.Description, unasked); err != nil {
		return err
	}
	if s.task.Opening != "" {
		opened := model.InputOf(s.prompt, nil)
		opened = opened.Then(opened.Next(), s.Prompts.Answer(s.task.Opening)...)
		s.prompt.IDs, s.prompt.Positions = opened.IDs, opened.Positions
	}
	cells, places := s.Cells(s.view), slices.Collect(prompt.Indices(s.prompt.Tiles))
	for _, token := range cells.Tokens {
		s.cells = append(s.cells, places[token])
	}
	s.known = cofft.Prompt{TokenIDs: s.prompt.IDs, Room: s.Decoder.Context - len(s.prompt.IDs), Weights: s.Weights()}
	s.known.Grid = cofft.Grid{Rows: cells.Rows, Cols: cells.Cols, Box: cells.Box}
	return checkRoom(s.Variant, len(s.prompt.IDs))
}

// asking returns the request with another text in its last turn, after any image, so that the text's tokens can see it.
func (s *session) asking(question string) infer.Request {
	request := s.task.Request
	last := len(request.Messages) - 1
	request.Messages = append(slices.Clone(request.Messages[:last]), chat.Ask(chat.CountImages(request.Messages[last:]), question))
	return request
}

// find returns where a text lies in the prompt that asks it: the tokens that the prompt without it lacks.
func (s *session) find(question string, without prompt.Prompt) (text, error) {
	with, _, err := render(s.Variant, s.asking(question))
	if err != nil {
		return text{}, err
	}
	span := prompt.Span{Start: prompt.CommonPrefix(with.IDs, without.IDs), End: len(with.IDs)}
	for rest := without.IDs[span.Start:]; len(rest) > 0 && span.End > span.Start+1 && rest[len(rest)-1] == with.IDs[span.End-1]; span.End-- {
		rest = rest[:len(rest)-1]
	}
	return text{span, with.IDs}, nil
}

// start reads the prompt. The description branches from it after the image, so the image is read once.
func (s *session) start() {
	in := s.input(s.task.Request.Images[0])
	if s.whole = generate.NewThread(s.Variant, s.layers...); s.layers == nil {
		s.whole.Restart(in, nil)
		return
	}
	shared := min(s.description.Start, prompt.CommonPrefix(s.description.ids, in.IDs))
	head := in
	head.IDs, head.Positions = in.IDs[:shared], in.Positions[:shared]
	s.whole.Restart(head, nil)

	description := []generate.Sample{{Tokens: s.description.ids[shared:s.description.End]}}
	s.whole.Follow(description)
	s.known.Description = s.whole.Attention(description[0].Rows[s.description.Start-shared:], s.cells)

	s.whole.Read(model.Input{IDs: in.IDs[shared:], Positions: in.Positions[shared:]}, nil)
	s.known.Question = s.whole.Attention(generate.Span(s.question.Start, s.question.End-s.question.Start), s.cells)
}

func (s *session) input(img image.Image) model.Input {
	seen, took, err := s.seen.see(s.ctx, s.replica, s.Encoder(s.view), img)
	tensor.Check(err)
	s.encoding += took
	return model.InputOf(s.prompt, []model.Features{{View: s.view, Stored: seen.features}})
}

func (s *session) Prompt() cofft.Prompt { return s.known }

func (s *session) Busy() time.Duration {
	busy := s.encoding + s.whole.Busy
	if s.zoomed != nil {
		busy += s.zoomed.Busy
	}
	return busy
}

func (s *session) Sample(view image.Rectangle, chain []int, writers []cofft.Writer) (logProb float64, attention []cofft.Map, err error) {
	err = tensor.Catch(func() {
		thread := s.threadOn(view, chain)
		samples := thread.Sample(s.ctx, writers)
		logProb, attention = thread.LogProb(), make([]cofft.Map, len(samples))
		if s.layers == nil {
			return
		}
		if thread != s.whole {
			s.threadOn(s.view.Rect, chain).Follow(samples)
		}
		for i, sample := range samples {
			attention[i] = s.whole.Attention(sample.Rows, s.cells)
		}
	})
	return logProb, attention, err
}

// threadOn returns the thread that has read a view and a chain.
func (s *session) threadOn(view image.Rectangle, chain []int) *generate.Thread {
	if view == s.view.Rect {
		s.whole.Read(model.Input{}, chain)
		return s.whole
	}
	if s.zoomed == nil {
		s.zoomed = generate.NewThread(s.Variant)
	}
	if view == s.crop {
		s.zoomed.Read(model.Input{}, chain)
		return s.zoomed
	}
	s.zoomed.Restart(s.input(picture.Zoom(s.task.Request.Images[0], view)), chain)
	s.crop = view
	return s.zoomed
}

func (s *session) Attention(chain []int) (paid cofft.Map, err error) {
	err = tensor.Catch(func() {
		whole := s.threadOn(s.view.Rect, chain)
		paid = whole.Attention(whole.ChainRows(), s.cells)
	})
	return paid, err
}

// Text differs from the tokenizer's Decode by leaving control tokens out.
func (s *session) Text(tokens []int) string {
	stream, text := s.Tokenizer.NewStream(), ""
	for _, token := range tokens {
		text += stream.Add(token)
	}
	return text + stream.Flush()
}

func (s *session) Tokens(text string) []int { return s.Prompts.Continuation(text) }

func (s *session) EndsTurn(token int) bool { return slices.Contains(s.StopTokens, token) }
