package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/fovea-vlm/fovea/infer"
)

// The waits double, and add up to about a minute, which is the span of most rate limits.
const (
	maxRetries   = 7
	firstWait    = 500 * time.Millisecond
	maxAskedWait = 5 * time.Minute // a server that asks for more is not waited for
	maxRedirects = 5
)

// post sends a request's body until it is answered, or fails for good.
func (c *Client) post(ctx context.Context, body []byte) (infer.Result, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), body)
	if err != nil {
		return infer.Result{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "fovea")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	var result infer.Result
	var failed *failure
	retrying := retryablehttp.Client{
		HTTPClient: c.http,
		RetryMax:   maxRetries,
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			result, failed = c.outcome(ctx, response, err)
			return failed != nil && failed.transient && ctx.Err() == nil, nil
		},
		Backoff: func(_, _ time.Duration, retries int, response *http.Response) time.Duration {
			wait := c.wait(retries, response)
			c.log.Printf("%v; trying again in %v", failed, wait.Round(time.Millisecond))
			return wait
		},
	}
	_, _ = retrying.Do(request) //nolint:bodyclose // outcome has read and closed each reply, and judged each error
	switch {
	case failed == nil:
		return result, nil
	case ctx.Err() != nil:
		return infer.Result{}, ctx.Err()
	case failed.transient:
		return infer.Result{}, fmt.Errorf("%w (after %d attempts)", failed, maxRetries+1)
	}
	return infer.Result{}, failed
}

// outcome reads all of an attempt's reply, so that one which breaks off is tried again too.
func (c *Client) outcome(ctx context.Context, response *http.Response, err error) (infer.Result, *failure) {
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	}
	switch {
	case err != nil:
		return infer.Result{}, c.broken(ctx, err)
	case len(body) > maxReplyBytes:
		return infer.Result{}, c.fail(fmt.Sprintf("%s, with a reply of more than %d MiB", response.Status, maxReplyBytes>>20))
	}
	if result, ok := resultOf(body); ok && response.StatusCode == http.StatusOK {
		return result, nil
	}
	failed := c.refusal(response, body)
	if wait := askedWait(response); failed.transient && wait > maxAskedWait {
		failed.transient = false
		failed.text += fmt.Sprintf(" (the server asks for a wait of %v)", wait.Round(time.Second))
	}
	return infer.Result{}, failed
}

// broken describes a connection that failed.
func (c *Client) broken(ctx context.Context, err error) *failure {
	cause := err
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		cause = wrapper.Err // without the URL, whose query may hold a secret
	}
	failed := c.fail(cause.Error())
	transient, _ := retryablehttp.DefaultRetryPolicy(ctx, nil, err)
	failed.transient = transient && !errors.Is(err, http.ErrSchemeMismatch)
	return failed
}

// wait is the pause before the next attempt. Its jitter keeps a job's workers from returning together.
func (c *Client) wait(retries int, response *http.Response) time.Duration {
	wait := c.firstWait << retries
	if asked := askedWait(response); asked > 0 {
		wait = asked
	}
	return wait + rand.N(wait/4+1)
}

// askedWait returns how long the server said to wait. It is not positive if the server did not say.
func askedWait(response *http.Response) time.Duration {
	if response == nil {
		return 0
	}
	after := response.Header.Get("Retry-After")
	for _, spelled := range []string{response.Header.Get("Retry-After-Ms") + "ms", after + "s"} {
		if wait, err := time.ParseDuration(spelled); err == nil {
			return wait
		}
	}
	if date, err := http.ParseTime(after); err == nil {
		return time.Until(date)
	}
	return 0
}

// stayOnHost follows no redirect to another scheme, host or port, which would get the key and the images.
func stayOnHost(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}
