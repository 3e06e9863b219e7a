package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/report"
)

// A stream sends a completion as server-sent events. Generators only leave their news with it,
// so a client that reads slowly holds up no batch.
type stream struct {
	*completion
	w     http.ResponseWriter
	begun bool // until then, a failure can still have its own status

	lock  sync.Mutex
	news  []news // of each choice
	fresh chan struct{}
}

type news struct {
	text    []byte
	details any
}

func newStream(w http.ResponseWriter, c *completion) *stream {
	return &stream{completion: c, w: w, news: make([]news, len(c.results)), fresh: make(chan struct{}, 1)}
}

func (s *stream) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var generating sync.WaitGroup
	defer generating.Wait()
	defer cancel()
	done := make(chan error, 1)
	generating.Go(func() { done <- s.generate(ctx, s.watch) })
	for {
		select {
		case <-s.fresh:
			if err := s.sendNews(); err != nil {
				return err
			}
		case err := <-done:
			if err != nil {
				return err
			}
			return s.finish()
		}
	}
}

func (s *stream) watch(choice int, request *infer.Request) {
	request.OnText = func(piece string) { s.note(choice, func(n *news) { n.text = append(n.text, piece...) }) }
	if s.asked.StreamOptions.IncludeDrawings {
		request.OnStep = func(details any) { s.note(choice, func(n *news) { n.details = details }) }
	}
}

func (s *stream) note(choice int, change func(*news)) {
	s.lock.Lock()
	defer s.lock.Unlock()
	change(&s.news[choice])
	select {
	case s.fresh <- struct{}{}:
	default:
	}
}

func (s *stream) sendNews() error {
	s.lock.Lock()
	all := s.news
	s.news = make([]news, len(all))
	s.lock.Unlock()

	var choices []object
	for i, n := range all {
		if !s.begun {
			choices = append(choices, delta(i, object{"role": "assistant", "content": ""}))
		}
		if n.details != nil {
			drawing, err := report.Sketch(s.request.Images[0], n.details)
			if err != nil {
				return err
			}
			choices = append(choices, delta(i, object{}))
			choices[len(choices)-1]["drawing"] = drawing
		}
		if len(n.text) > 0 {
			choices = append(choices, delta(i, object{"content": string(n.text)}))
		}
	}
	return s.send(s.chunks(choices)...)
}

func delta(index int, change object) object {
	return object{"index": index, "delta": change, "logprobs": nil, "finish_reason": nil}
}

const chunk = "chat.completion.chunk"

// chunks puts each choice in its own, as OpenAI does.
func (s *stream) chunks(choices []object) (events []any) {
	for _, choice := range choices {
		events = append(events, s.envelope(chunk, choice))
	}
	return events
}

func (s *stream) finish() error {
	endings := make([]object, len(s.results))
	for i, result := range s.results {
		if endings[i] = s.ending(i); s.asked.StreamOptions.IncludeDrawings {
			s.news[i].details = result.Details
		}
		endings[i]["delta"] = object{}
	}
	events := s.chunks(endings)
	if s.asked.StreamOptions.IncludeUsage {
		last := s.envelope(chunk)
		last["usage"], events = s.usage(), append(events, last)
	}
	if err := s.sendNews(); err != nil {
		return err
	}
	if err := s.send(events...); err != nil {
		return err
	}
	send(s.w, []byte("data: [DONE]\n\n"))
	return nil
}

func (s *stream) send(events ...any) error {
	var text []byte
	for _, event := range events {
		encoded, err := json.Marshal(event)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "data: %s\n\n", encoded)
	}
	if !s.begun {
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("Cache-Control", "no-cache")
		s.w.Header().Set("X-Accel-Buffering", "no") // for nginx
	}
	s.begun = true
	send(s.w, text)
	return nil
}
