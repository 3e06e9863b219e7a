package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	maxAttempts  = 5
	maxRedirects = 10
)

// client makes requests to one Hub.
type client struct {
	settingsOnly bool // it fetches no weights
	endpoint     string
	token        string
	cacheDir     string
	offline      bool
	stallTimeout time.Duration // the longest wait for the next byte
	firstBackoff time.Duration // the pause before the second attempt; later ones double
}

// transient marks a failure that another attempt may escape.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// retry repeats an operation while it fails with a transient error, up to maxAttempts times.
func (c *client) retry(ctx context.Context, operation func() error) error {
	for attempt := 1; ; attempt++ {
		err := operation()
		if !errors.As(err, new(transient)) {
			return err
		}
		if attempt == maxAttempts {
			return fmt.Errorf("%w (tried %d times)", err, attempt)
		}
		if err := sleep(ctx, c.firstBackoff<<(attempt-1)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// request asks for a path from the given byte onwards, and hands a successful response to handle.
// It gives up whenever the server is silent for stallTimeout.
func (c *client) request(ctx context.Context, method, path string, offset int64, handle func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stallTimeout, func() { cancel(fmt.Errorf("no data came for %s", c.stallTimeout)) })
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, method, c.endpoint+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "fovea")
	req.Header.Set("Accept-Encoding", "identity") // sizes and ranges must count the file's own bytes
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}

	resp, err := (&http.Client{CheckRedirect: checkRedirect}).Do(req)
	if failure := new(*url.Error); errors.As(err, failure) {
		// The address is left out, since after a redirect it holds a signature.
		return transient{fmt.Errorf("%s cannot be reached: %w", c.endpoint, (*failure).Err)}
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return c.explain(resp)
	}
	resp.Body = watchedBody{resp.Body, func() { watchdog.Reset(c.stallTimeout) }}
	return handle(resp)
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	// A large file's hash and size are on the Hub's redirect, not on the storage server's answer.
	if next.Method == http.MethodHead && next.Response.Header.Get(linkedETagHeader) != "" {
		return http.ErrUseLastResponse
	}
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	// net/http would pass the token on to subdomains and to other ports.
	if hub := via[0].URL; next.URL.Scheme != hub.Scheme || next.URL.Host != hub.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

// watchedBody reports each sign of life, and marks a broken connection as transient.
type watchedBody struct {
	io.ReadCloser
	alive func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.alive()
	if err != nil && err != io.EOF {
		err = transient{err}
	}
	return n, err
}

// errPastEnd says that a request's offset is not inside the file.
var errPastEnd = errors.New("the file has no more bytes")

// explain turns a refusal into advice.
func (c *client) explain(resp *http.Response) error {
	access := "set HF_TOKEN to a token that has access"
	if c.token != "" {
		access = "check that your token is valid and has access"
	}
	answer := fmt.Sprintf("%s answered %s", c.endpoint, resp.Status)
	switch code, status := resp.Header.Get("X-Error-Code"), resp.StatusCode; {
	case code == "GatedRepo":
		return fmt.Errorf("the model is gated: accept its terms on its page at %s, and %s", c.endpoint, access)
	case code == "RevisionNotFound":
		return errors.New("the model has no such branch, tag or commit")
	case code == "EntryNotFound":
		return errors.New("the model has no such file")
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusNotFound:
		// The Hub does not tell a private model from one that does not exist.
		return fmt.Errorf("%s: check the name's spelling; if the model is private, %s", answer, access)
	case status == http.StatusRequestedRangeNotSatisfiable:
		return errPastEnd
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return transient{errors.New(answer)}
	}
	return errors.New(answer)
}
