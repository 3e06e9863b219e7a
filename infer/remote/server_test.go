package remote

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

const secret = "sk-0123456789"

// server gives its replies in order, and repeats the last.
type server struct {
	*httptest.Server
	notes strings.Builder

	mu     sync.Mutex
	bodies []map[string]any
	header http.Header
}

func serve(t *testing.T, replies ...http.HandlerFunc) (*server, *Client) {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body map[string]any
		testkit.Check(json.Unmarshal(testkit.Must(io.ReadAll(r.Body)), &body))
		s.mu.Lock()
		s.bodies, s.header = append(s.bodies, body), r.Header
		next := replies[min(len(s.bodies), len(replies))-1]
		s.mu.Unlock()
		next(w, r)
	}))
	t.Cleanup(s.Close)
	c := testkit.Must(New(Options{URL: s.URL + "?token=" + secret, Model: "m", APIKey: secret + "\r\n", Log: &s.notes}))
	c.firstWait = 10 * time.Microsecond
	return s, c
}

func (s *server) asked() []map[string]any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bodies
}

// reply takes headers as names and values in turn.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var yes = reply(200, `{"choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}]}`)
