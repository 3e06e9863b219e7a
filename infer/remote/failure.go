package remote

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/fovea-vlm/fovea/infer"
)

// ErrRejected marks a request that the server turned down for its length, its images or its content,
// so that others may still succeed. One that is too long for the context also wraps [infer.ErrTooLong].
var ErrRejected = errors.New("the request was rejected")

// Servers agree on no error codes, so these are also the words of OpenAI, Azure, vLLM, llama.cpp and Gemini.
// Any other 400, such as for a model that takes no images, would fail every request of a job.
var (
	tooLong = regexp.MustCompile(`(?i)context[ _](length|size|window)|maximum model length|(prompt|input) is too long|` +
		`exceeds the maximum number of tokens`)
	unwelcome = regexp.MustCompile(`(?i)content[ _](policy|filter|management)|invalid_prompt|safety system|` +
		`image_parse_error|invalid_image|image_too_large|output limit was reached`)
	unsupported = regexp.MustCompile(`(?i)unsupported|not support|unknown name|unrecognized|not permitted|deprecated`)
	optional    = regexp.MustCompile(`\b(` + maxTokens + `|` + temperature + `|` + seed + `)\b`)
)

// failure is an attempt that gave no answer.
type failure struct {
	text      string
	kinds     []error
	transient bool   // another attempt may succeed
	parameter string // the one that the model does not take
}

func (f *failure) Error() string   { return f.text }
func (f *failure) Unwrap() []error { return f.kinds }

func refusedParameter(err error) string {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.parameter
	}
	return ""
}

// fail names the endpoint and a cause, on one short line and without secrets.
func (c *Client) fail(cause string) *failure {
	if c.key != "" {
		cause = strings.ReplaceAll(cause, c.key, "[key]")
	}
	words := strings.FieldsFunc(cause, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return &failure{text: fmt.Sprintf("%s%s: %.600s", c.endpoint.Host, c.endpoint.Path, strings.Join(words, " "))}
}

// refusal reads a reply that is not a completion.
func (c *Client) refusal(response *http.Response, body []byte) *failure {
	status, said := response.StatusCode, string(body)
	cause := response.Status
	if target, err := response.Location(); err == nil {
		cause += fmt.Sprintf(" to %s://%s%s, which is not followed", target.Scheme, target.Host, target.Path)
	} else if status == http.StatusOK {
		cause += ", but not a chat completion"
	}
	if message := messageOf(body); message != "" {
		cause += ": " + message
	}
	f := c.fail(cause)

	invalid := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
	limited := status == http.StatusTooManyRequests
	switch {
	case invalid && tooLong.MatchString(said):
		f.kinds = []error{ErrRejected, infer.ErrTooLong}
	case invalid && unwelcome.MatchString(said), status == http.StatusRequestEntityTooLarge,
		limited && strings.Contains(said, "Request too large"): // for a whole minute's allowance
		f.kinds = []error{ErrRejected}
	case invalid && unsupported.MatchString(said):
		f.parameter = optional.FindString(said)
	case strings.Contains(said, "insufficient_quota"), response.Header.Get("X-Should-Retry") == "false":
	default:
		f.transient = limited || status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict
	}
	return f
}

// messageOf finds the message in an error's body, or else returns all of it.
func messageOf(body []byte) string {
	var nested struct{ Error struct{ Message string } }
	var flat struct{ Error, Message, Detail string }
	_, _ = json.Unmarshal(body, &nested), json.Unmarshal(body, &flat) // what does not fit stays empty
	return cmp.Or(nested.Error.Message, flat.Message, flat.Error, flat.Detail, string(body))
}
