// Package server puts generators behind OpenAI's chat API, with a page to try them on.
//
// It needs no libtorch. Each [Model] is an [infer.Generator], which package engine batches.
package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/report"
)

// Model is a name that requests can ask for.
type Model struct {
	Name   string
	Method string // direct, fast or cofft
	infer.Generator
}

// Options say who may use a server, and how much. The zero value serves this machine alone.
type Options struct {
	// APIKey, if set, must come as a bearer token with any request but those for the page and /health.
	APIKey string
	// Hosts are the names that the server is reached by, beside localhost and IP addresses. "*" is any.
	Hosts []string
	// ImageHosts are those from which an image's URL may be fetched. "*" is any.
	ImageHosts []string
	// ImageDir, if set, is the folder whose files a request may name as images.
	ImageDir string

	// Defaults has the token limit, temperature and seed of a request that gives none.
	Defaults infer.Request
	Limits   Limits
	Log      io.Writer // receives failures that are not a request's fault; nil is silent
}

// Limits bound what clients can ask. A 0 stands for the one in [DefaultLimits].
type Limits struct {
	Body   int64 // bytes of a request, and of the images that it names
	Pixels int64 // of all of a request's images
	Tokens int   // of an answer
	Queue  int   // requests that are running or waiting
}

// DefaultLimits admit any photo from a phone.
var DefaultLimits = Limits{Body: 32 << 20, Pixels: 64_000_000, Tokens: 8192, Queue: 256}

const (
	// decodedRequests is how many requests of the most pixels are held at once. Others wait, still compressed.
	decodedRequests = 4
	// patience is how long a client may take to send a request, or to read a piece of the reply.
	patience = time.Minute
)

// Server is an [http.Handler].
type Server struct {
	Options
	models  []Model
	created int64
	routes  *http.ServeMux
	images  imageSource
	queue   chan struct{}
	pixels  *semaphore.Weighted
	metrics *metrics
	log     *log.Logger
}

// New returns a server for some models. The first is the one that a request gets if it names none.
func New(models []Model, options Options) (*Server, error) {
	for i, m := range models {
		if slices.ContainsFunc(models[:i], func(other Model) bool { return other.Name == m.Name }) {
			return nil, errors.New("two models are named " + m.Name)
		}
	}
	l, usual := options.Limits, DefaultLimits
	if len(models) == 0 || min(l.Body, l.Pixels, int64(l.Tokens), int64(l.Queue)) < 0 {
		return nil, errors.New("a server needs a model, and limits that are not negative")
	}
	l = Limits{cmp.Or(l.Body, usual.Body), cmp.Or(l.Pixels, usual.Pixels), cmp.Or(l.Tokens, usual.Tokens), cmp.Or(l.Queue, usual.Queue)}
	options.Limits = l
	s := &Server{
		Options: options, models: models, created: time.Now().Unix(), routes: http.NewServeMux(),
		images: imageSource{hosts: options.ImageHosts, dir: options.ImageDir},
		queue:  make(chan struct{}, l.Queue), pixels: semaphore.NewWeighted(decodedRequests * l.Pixels),
		log: log.New(cmp.Or(options.Log, io.Discard), "", log.LstdFlags),
	}
	s.metrics = newMetrics(func() float64 { return float64(len(s.queue)) })

	s.route("GET", "/{$}", plain(report.Playground()))
	s.route("GET", "/health", func(w http.ResponseWriter, _ *http.Request) error { return writeJSON(w, object{"status": "ok"}) })
	s.route("GET", "/metrics", s.keyed(plain(s.metrics.handler)))
	s.route("GET", "/v1/models", s.keyed(s.listModels))
	s.route("GET", "/v1/models/{name...}", s.keyed(s.showModel))
	s.route("POST", "/v1/chat/completions", s.keyed(s.complete))
	s.routes.Handle("/", s.guarded(func(_ http.ResponseWriter, r *http.Request) error {
		return refuse(http.StatusNotFound, "unknown_url", "there is nothing at %.100q; chat is at /v1/chat/completions", r.URL.Path)
	}))
	return s, nil
}

// A handler's error becomes its reply.
type handler func(http.ResponseWriter, *http.Request) error

func plain(h http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		h.ServeHTTP(w, r)
		return nil
	}
}

func (s *Server) route(method, path string, h handler) {
	s.routes.Handle(method+" "+path, s.guarded(h))
	s.routes.Handle(path, s.guarded(func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", method)
		return refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this address takes %s", method)
	}))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// Serve answers until ctx ends. It then takes no more requests, and gives those that it has some time before it ends them.
func (s *Server) Serve(ctx context.Context, listener net.Listener, grace time.Duration) error {
	if err := s.Options.Check(listener.Addr()); err != nil {
		return errors.Join(err, listener.Close())
	}
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	web := &http.Server{
		Handler: s, ErrorLog: s.log, BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: patience / 4, ReadTimeout: patience, IdleTimeout: 2 * patience, MaxHeaderBytes: 64 << 10,
	}
	var stopping sync.WaitGroup
	stopping.Add(1)
	defer context.AfterFunc(ctx, func() {
		defer stopping.Done()
		defer time.AfterFunc(grace, func() { abort(errStopping) }).Stop()
		const lastWords = 5 * time.Second
		late, cancel := context.WithTimeout(context.Background(), grace+lastWords)
		defer cancel()
		if web.Shutdown(late) != nil {
			web.Close()
		}
	})()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	stopping.Wait()
	return nil
}

func (s *Server) listModels(w http.ResponseWriter, _ *http.Request) error {
	all := make([]object, len(s.models))
	for i, m := range s.models {
		all[i] = s.describe(m)
	}
	return writeJSON(w, object{"object": "list", "data": all})
}

func (s *Server) showModel(w http.ResponseWriter, r *http.Request) error {
	m, err := s.find(r.PathValue("name"))
	if err != nil {
		return err
	}
	return writeJSON(w, s.describe(m))
}

func (s *Server) describe(m Model) object {
	return object{"id": m.Name, "object": "model", "created": s.created, "owned_by": "fovea", "method": m.Method}
}

func (s *Server) find(name string) (Model, error) {
	var names []string
	for _, m := range s.models {
		if names = append(names, m.Name); m.Name == name {
			return m, nil
		}
	}
	if name == "" || name == infer.Base {
		return s.models[0], nil
	}
	return Model{}, refuse(http.StatusNotFound, "model_not_found", "there is no model %.100q; there are %q", name, names).of("model")
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		send(w, body)
	}
	return err
}

// send writes to a client at once. If that fails, net/http ends the request's context.
func send(w http.ResponseWriter, data []byte) {
	connection := http.NewResponseController(w)
	_ = connection.SetWriteDeadline(time.Now().Add(patience))
	_, _ = w.Write(data)
	_ = connection.Flush()
}
