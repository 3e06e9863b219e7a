package server

import (
	"cmp"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fovea-vlm/fovea/infer"
)

// The limits that no option moves. Those on stop texts and alternatives are at least OpenAI's.
const (
	mostChoices      = 16
	mostStops        = 16
	longestStop      = 256 // bytes
	mostAlternatives = 20
)

// chatRequest is the body of a request. Fields that do not change an answer, such as user, are ignored.
type chatRequest struct {
	Model               string        `json:"model"`
	Messages            list[message] `json:"messages"`
	MaxTokens           *float64      `json:"max_tokens"`
	MaxCompletionTokens *float64      `json:"max_completion_tokens"`
	Temperature         *float64      `json:"temperature"`
	TopP                *float64      `json:"top_p"`
	N                   *float64      `json:"n"`
	Seed                *int64        `json:"seed"`
	Stop                stops         `json:"stop"`
	LogProbs            bool          `json:"logprobs"`
	TopLogProbs         *float64      `json:"top_logprobs"`
	Stream              bool          `json:"stream"`
	StreamOptions       struct {
		IncludeUsage    bool `json:"include_usage"`
		IncludeDrawings bool `json:"include_drawings"`
	} `json:"stream_options"`

	// These would change the answer and are not implemented, so they must be neutral.
	FrequencyPenalty  float64        `json:"frequency_penalty"`
	PresencePenalty   float64        `json:"presence_penalty"`
	RepetitionPenalty float64        `json:"repetition_penalty"`
	TopK              float64        `json:"top_k"`
	MinP              float64        `json:"min_p"`
	LogitBias         jsontext.Value `json:"logit_bias"`
	Tools             list[struct{}] `json:"tools"`
	Functions         list[struct{}] `json:"functions"`
	Modalities        list[string]   `json:"modalities"`
	ResponseFormat    struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

func (s *Server) readRequest(w http.ResponseWriter, r *http.Request) (c chatRequest, err error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "request_too_large", "the request has more than %d bytes, the limit", s.Limits.Body)
	if r.ContentLength > s.Limits.Body {
		return c, tooLarge
	}
	body, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(w, r.Body, s.Limits.Body), unicode.BOMOverride(transform.Nop)))
	if errors.As(err, new(*http.MaxBytesError)) {
		return c, tooLarge
	} else if err != nil {
		return c, refuse(http.StatusBadRequest, "incomplete_body", "the request's body did not arrive whole")
	}
	var field *json.SemanticError
	switch err := json.Unmarshal(body, &c); {
	case errors.As(err, &field) && field.JSONPointer != "":
		return c, invalid(paramAt(field.JSONPointer), "%v", cmp.Or(field.Err, errors.New("it has the wrong type")))
	case err != nil:
		return c, refuse(http.StatusBadRequest, "invalid_json", "the body is not a JSON object: %.200v", err)
	}
	return c, nil
}

// settings returns how the request is to be answered, and how many times.
func (c chatRequest) settings(options Options, m Model) (request infer.Request, choices int, err error) {
	number := func(param string, value *float64, usual, least, most float64) float64 {
		if value == nil {
			return usual
		}
		if *value < least || *value > most {
			err = invalid(param, "it is %v, and must be from %v to %v", *value, least, most)
		}
		return *value
	}
	count := func(param string, value *float64, usual, least, most int) int {
		if value != nil && *value != math.Trunc(*value) {
			err = invalid(param, "it is %v, and must be a whole number", *value)
		}
		return int(number(param, value, float64(usual), float64(least), float64(most)))
	}
	usual, mostTokens := options.Defaults, options.Limits.Tokens
	request.MaxTokens = count("max_tokens", c.MaxTokens, min(cmp.Or(usual.MaxTokens, infer.DefaultMaxTokens), mostTokens), 1, mostTokens)
	request.MaxTokens = count("max_completion_tokens", c.MaxCompletionTokens, request.MaxTokens, 1, mostTokens)
	request.Temperature = number("temperature", c.Temperature, usual.Temperature, 0, 2)
	request.TopP = max(number("top_p", c.TopP, 1, 0, 1), math.SmallestNonzeroFloat64)
	request.Alternatives = count("top_logprobs", c.TopLogProbs, 0, 0, mostAlternatives)
	choices = count("n", c.N, 1, 1, mostChoices)

	if request.Seed = usual.Seed; c.Seed != nil {
		request.Seed = uint64(*c.Seed)
	} else if request.Temperature > 0 {
		request.Seed = rand.Uint64()
	}
	request.Stop = slices.DeleteFunc(c.Stop, func(stop string) bool { return stop == "" })
	switch {
	case len(c.Stop) > mostStops || slices.ContainsFunc(request.Stop, func(stop string) bool { return len(stop) > longestStop }):
		err = invalid("stop", "the limit is %d texts of %d bytes", mostStops, longestStop)
	case c.LogProbs && m.Method == "cofft":
		err = invalid("logprobs", "CoFFT's answer is read from its reasoning, whose log-probabilities are in the evidence")
	case c.LogProbs:
		request.Alternatives = max(request.Alternatives, 1)
	case request.Alternatives > 0:
		err = invalid("top_logprobs", "it needs logprobs to be true")
	}
	return request, choices, cmp.Or(err, c.checkSupported())
}

func (c chatRequest) checkSupported() error {
	_ = c.LogitBias.Compact()
	for _, field := range []struct {
		param string
		used  bool
	}{
		{"frequency_penalty", c.FrequencyPenalty != 0},
		{"presence_penalty", c.PresencePenalty != 0},
		{"repetition_penalty", cmp.Or(c.RepetitionPenalty, 1) != 1},
		{"top_k", c.TopK > 0},
		{"min_p", c.MinP != 0},
		{"logit_bias", !slices.Contains([]string{"", "null", "{}"}, string(c.LogitBias))},
		{"tools", len(c.Tools) > 0},
		{"functions", len(c.Functions) > 0},
		{"modalities", slices.ContainsFunc(c.Modalities, func(m string) bool { return m != "text" })},
		{"response_format", cmp.Or(c.ResponseFormat.Type, "text") != "text"},
	} {
		if field.used {
			return refuse(http.StatusBadRequest, "unsupported_parameter", "%s is not supported", field.param).of(field.param)
		}
	}
	return nil
}
