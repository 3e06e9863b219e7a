package remote

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestFailuresAreRetriedSkippedOrFinal(t *testing.T) {
	const all = maxRetries + 1
	for _, test := range []struct {
		reply    http.HandlerFunc
		says     string
		attempts int
		kind     error
	}{
		{reply(408, ""), "408 Request Timeout (after 8 attempts)", all, nil},
		{reply(409, `{"detail": "busy"}`), "409 Conflict: busy", all, nil},
		{reply(429, `{"error": "slow down, `+secret+`"}`), "429 Too Many Requests: slow down", all, nil},
		{reply(502, "<html>\n\x1b"+strings.Repeat("x", 9999)), "502 Bad Gateway: <html> xx", all, nil},
		{reply(500, "", "X-Should-Retry", "false"), "500", 1, nil},
		{reply(429, "", "Retry-After", "3600"), "wait of 1h", 1, nil},
		{reply(429, `{"error": {"message": "Pay.", "code": "insufficient_quota"}}`), "Requests: Pay.", 1, nil},
		{reply(401, `{"error": {"message": "Bad key `+secret+`"}}`), "401 Unauthorized: Bad key [key]", 1, nil},
		{reply(403, "against the content policy"), "403", 1, nil},
		{reply(404, ""), "/v1/chat/completions: 404", 1, nil},
		{reply(400, `{"object": "error", "message": "m does not support images"}`), "Request: m does not", 1, nil},
		{reply(400, "temperature must be at most 2"), "at most 2", 1, nil},
		{reply(400, "unsupported: seed"), "seed", 2, nil},
		{reply(400, `{"error": {"message": "Long.", "code": "context_length_exceeded"}}`), "Long.", 1, infer.ErrTooLong},
		{reply(400, `{"error": {"code": 400, "type": "exceed_context_size_error"}}`), "400", 1, infer.ErrTooLong},
		{reply(400, "'max_tokens' is too large: this model's maximum context length is 9"), "400", 1, infer.ErrTooLong},
		{reply(400, `{"error": {"message": "No.", "code": "content_policy_violation"}}`), "No.", 1, ErrRejected},
		{reply(400, `{"error": {"message": "An unsupported image.", "code": "image_parse_error"}}`), "image", 1, ErrRejected},
		{reply(413, ""), "413", 1, ErrRejected},
		{reply(429, "Request too large for m on tokens per min"), "429", 1, ErrRejected},
		{reply(200, "<html>"), "not a chat completion: <html>", 1, nil},
		{reply(200, `{"choices": [], "error": {"message": "Down."}}`), "completion: Down.", 1, nil},
		{reply(200, `{"choices": [{"text": "A"}]}`), "not a chat completion", 1, nil},
		{reply(200, `{"choices": [{"message": {"content": "A"}, "finish_reason": "error"}]}`), "not a chat completion", 1, nil},
		{reply(200, strings.Repeat(" ", maxReplyBytes+1)), "more than 16 MiB", 1, nil},
		{reply(200, "{", "Content-Length", "99"), "unexpected EOF", all, nil},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "EOF", all, nil},
		{reply(307, "", "Location", "/again"), "/again, which is not followed", maxRedirects + 1, nil},
	} {
		s, c := serve(t, test.reply)
		_, err := c.Generate(t.Context(), infer.Ask("?"))
		testkit.Mentions(t, err, test.says)
		if len(s.asked()) != test.attempts || errors.Is(err, ErrRejected) != (test.kind != nil) ||
			errors.Is(err, infer.ErrTooLong) != errors.Is(test.kind, infer.ErrTooLong) {
			t.Errorf("%v: %d attempts, rejected: %v", err, len(s.asked()), errors.Is(err, ErrRejected))
		}
		if shown := err.Error() + s.notes.String(); strings.Contains(shown, secret) || len(err.Error()) > 700 {
			t.Errorf("too much is shown: %s", shown)
		}
	}
}

func TestARetryWaitsAsAskedAndSendsTheSameRequest(t *testing.T) {
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	s, c := serve(t, stall, reply(429, "", "Retry-After-Ms", "100"), reply(308, "", "Location", "/moved"), yes)
	c.http.Timeout = 300 * time.Millisecond
	start := time.Now()
	result := testkit.Must(c.Generate(t.Context(), infer.Ask("?")))
	if took := time.Since(start); result.Answer != "Yes." || took < 400*time.Millisecond || s.asked()[3]["model"] != "m" {
		t.Errorf("got %q after %v, having sent %v", result.Answer, took, s.asked())
	}
}

func TestWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // so that no time passes before the date is read
		c := &Client{firstWait: time.Second}
		for least, header := range map[time.Duration]http.Header{
			8 * time.Second:         {"Retry-After": {"soon"}},
			8*time.Second - 1:       {"Retry-After": {"-5"}},
			1500 * time.Millisecond: {"Retry-After": {"1.5"}},
			20 * time.Millisecond:   {"Retry-After": {"1"}, "Retry-After-Ms": {"20"}},
			100 * time.Second:       {"Retry-After": {time.Now().Add(100 * time.Second).UTC().Format(http.TimeFormat)}},
		} {
			response := &http.Response{Header: header}
			if wait := c.wait(3, response); wait < least || wait > least*13/10 {
				t.Errorf("%v gives a wait of %v", header, wait)
			}
		}
		if first := c.wait(0, nil); first == c.wait(0, nil) {
			t.Error("waits have no jitter")
		}
	})
}

func TestCancellingEndsAWait(t *testing.T) {
	_, c := serve(t, reply(503, "", "Retry-After", "60"))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	start := time.Now()
	if _, err := c.Generate(ctx, infer.Ask("?")); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 30*time.Second {
		t.Errorf("got %v after %v", err, time.Since(start))
	}
}

func TestNothingIsSentToAnotherHost(t *testing.T) {
	other, _ := serve(t, yes)
	_, c := serve(t, reply(307, "", "Location", other.URL))
	_, err := c.Generate(t.Context(), infer.Ask("?"))
	testkit.Mentions(t, err, "307", other.URL)
	if len(other.asked()) > 0 {
		t.Error("the redirect was followed")
	}
}
