// Package remote asks a model behind an OpenAI-compatible chat-completions endpoint.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/fovea-vlm/fovea/infer"
)

// DefaultTimeout leaves time for a local server to load its model.
const DefaultTimeout = 10 * time.Minute

// Options say which model to ask.
type Options struct {
	// URL is the API's base, to which /v1 is added unless its path names a version.
	// One that ends in /chat/completions is used as it is.
	URL     string
	Model   string
	APIKey  string        // empty sends none
	Timeout time.Duration // of each attempt; 0 means [DefaultTimeout]
	Log     io.Writer     // receives retries and notes; nil is silent
}

// Client is an [infer.Generator] that goroutines may share. Its results have no tokens or timings.
type Client struct {
	endpoint   *url.URL
	model, key string
	http       *http.Client
	firstWait  time.Duration
	log        *log.Logger

	refused   sync.Map // the names of the parameters that the model does not take
	spentNote sync.Once
}

// New returns a client. It makes no connection.
func New(options Options) (*Client, error) {
	endpoint, err := endpointOf(options.URL)
	switch {
	case err != nil:
		return nil, err
	case options.Model == "":
		return nil, errors.New("the API needs the name of a model")
	case options.Timeout < 0:
		return nil, fmt.Errorf("the timeout is %v, and cannot be negative", options.Timeout)
	}
	pooled := retryablehttp.NewClient().HTTPClient
	pooled.Timeout, pooled.CheckRedirect = cmp.Or(options.Timeout, DefaultTimeout), stayOnHost
	return &Client{
		endpoint:  endpoint,
		model:     options.Model,
		key:       strings.TrimSpace(options.APIKey),
		http:      pooled,
		firstWait: firstWait,
		log:       log.New(cmp.Or(options.Log, io.Discard), "Note: ", 0),
	}, nil
}

var versioned = regexp.MustCompile(`/v\d`)

func endpointOf(base string) (*url.URL, error) {
	const route = "/chat/completions"
	u, err := url.Parse(strings.TrimSpace(base))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the API's URL must be http:// or https:// and then a host") // not quoted: it may hold a secret
	}
	u.Path = strings.TrimRight(u.Path, "/")
	switch {
	case strings.HasSuffix(u.Path, route):
	case versioned.MatchString(u.Path):
		u.Path += route
	default:
		u.Path += "/v1" + route
	}
	return u, nil
}

// Generate sends a request, and passes the whole answer to its OnText at once.
// An error that wraps [ErrRejected] is about this request alone.
func (c *Client) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	if err := check(request); err != nil {
		return infer.Result{}, err
	}
	messages, err := messagesOf(request)
	if err != nil {
		return infer.Result{}, err
	}
	result, err := c.complete(ctx, messages, request)
	if err != nil {
		return infer.Result{}, err
	}
	if result.Answer == "" && result.StopReason == infer.Length {
		c.spentNote.Do(func() {
			c.log.Printf("%s reached the token limit before it answered: a model's hidden reasoning counts against it", c.model)
		})
	}
	if request.OnText != nil && result.Answer != "" {
		request.OnText(result.Answer)
	}
	return result, nil
}

// complete asks again without each parameter that the model refuses, and remembers those.
func (c *Client) complete(ctx context.Context, messages []message, request infer.Request) (infer.Result, error) {
	for {
		fields := c.parameters(request)
		fields["model"], fields["messages"] = c.model, messages
		body, err := json.Marshal(fields)
		if err != nil {
			return infer.Result{}, err
		}
		result, err := c.post(ctx, body)
		name := refusedParameter(err)
		if _, sent := fields[name]; !sent {
			return result, err
		}
		if _, known := c.refused.Swap(name, true); !known && name != maxTokens {
			c.log.Printf("%s takes no %s, so its answers may differ from run to run", c.model, name)
		}
	}
}
