package server

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fovea-vlm/fovea/infer"
)

// A completion is one request, from its arrival to its reply.
type completion struct {
	id      string
	started time.Time
	model   Model
	asked   chatRequest
	request infer.Request
	results []infer.Result // one for each choice
	stream  *stream        // nil unless the request asks for one
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) error {
	c := &completion{id: "chatcmpl-" + rand.Text(), started: time.Now()}
	err := caught(func() error { return s.answer(w, r, c) })
	if err == nil {
		s.metrics.count(c, http.StatusOK)
		return nil
	}
	f := s.explain(r.Context(), err)
	if s.metrics.count(c, f.status); c.stream != nil && c.stream.begun {
		return c.stream.send(f)
	}
	return f
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, c *completion) (err error) {
	select {
	case s.queue <- struct{}{}:
		defer func() { <-s.queue }()
	default:
		w.Header().Set("Retry-After", "1")
		return refuse(http.StatusTooManyRequests, "queue_full", "the server has %d requests, its limit; try again shortly", cap(s.queue))
	}
	references, err := s.prepare(w, r, c)
	if err != nil {
		return err
	}
	images, release, err := s.decodeImages(r.Context(), references)
	if err != nil {
		return err
	}
	defer release()
	if c.request.Images = images; c.asked.Stream {
		c.stream = newStream(w, c)
		return c.stream.run(r.Context())
	}
	if err := c.generate(r.Context(), func(int, *infer.Request) {}); err != nil {
		return err
	}
	return writeJSON(w, c.reply())
}

// prepare reads and checks all but the request's images.
func (s *Server) prepare(w http.ResponseWriter, r *http.Request, c *completion) (images []reference, err error) {
	if c.asked, err = s.readRequest(w, r); err != nil {
		return nil, err
	}
	if c.model, err = s.find(c.asked.Model); err != nil {
		return nil, err
	}
	var choices int
	if c.request, choices, err = c.asked.settings(s.Options, c.model); err != nil {
		return nil, err
	}
	c.results = make([]infer.Result, choices)
	c.request.Messages, images, err = c.asked.conversation()
	c.asked.Messages = nil // they hold the encoded images
	return images, err
}

// generate answers all the choices at once, so that they are batched and share the prompt's image.
func (c *completion) generate(ctx context.Context, watch func(choice int, request *infer.Request)) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range c.results {
		request := c.request
		request.Seed += uint64(i) << 40 // apart from the choices of the next seed
		watch(i, &request)
		group.Go(func() error {
			return caught(func() (err error) {
				c.results[i], err = c.model.Generate(ctx, request)
				return err
			})
		})
	}
	return group.Wait()
}
