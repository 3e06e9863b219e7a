package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/fovea-vlm/fovea/infer"
)

// A failure is an error as a client is told it.
type failure struct {
	status               int
	code, param, message string
}

// clientGone is nginx's status for a request that was given up. Only the metrics show it.
const clientGone = 499

var errStopping = refuse(http.StatusServiceUnavailable, "server_stopping", "the server is stopping")

func refuse(status int, code, format string, args ...any) failure {
	return failure{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

// invalid refuses a field of the request.
func invalid(param, format string, args ...any) failure {
	return refuse(http.StatusBadRequest, "invalid_value", param+": "+format, args...).of(param)
}

func (f failure) of(param string) failure {
	f.param = param
	return f
}

func (f failure) Error() string { return f.message }

// explain logs an error that is the server's own, and tells the client no more than that there was one.
func (s *Server) explain(ctx context.Context, err error) (f failure) {
	switch {
	case errors.As(err, &f), errors.As(context.Cause(ctx), &f):
		return f
	case ctx.Err() != nil:
		return refuse(clientGone, "cancelled", "the request was given up")
	case errors.Is(err, infer.ErrTooLong):
		return refuse(http.StatusBadRequest, "context_length_exceeded", "%v", err).of("messages")
	case errors.As(err, new(infer.RequestError)):
		return refuse(http.StatusBadRequest, "invalid_value", "%v", err)
	}
	s.log.Print(err)
	return refuse(http.StatusInternalServerError, "internal_error", "the model failed to answer; the server's log says why")
}

func (f failure) MarshalJSON() ([]byte, error) {
	body := object{"message": f.message, "type": "invalid_request_error", "code": f.code, "param": nil}
	if f.param != "" {
		body["param"] = f.param
	}
	if f.status >= http.StatusInternalServerError {
		body["type"] = "server_error"
	} else if f.status == http.StatusTooManyRequests {
		body["type"] = "rate_limit_error"
	}
	return json.Marshal(object{"error": body})
}

func (f failure) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	_ = writeJSON(w, f)
}

// caught keeps a panic to the request that caused it.
func caught(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
