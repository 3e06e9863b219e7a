package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

type server struct{ url, key string }

// A reply is what must not depend on other requests, nor on streaming.
type reply struct {
	status        int
	code, refusal string
	choices       []choice
	tokens        int
}

type choice struct{ text, ending string }

func (s server) call(method, path, body, more string) (status int, text []byte, err error) {
	request, err := http.NewRequest(method, s.url+path, io.MultiReader(strings.NewReader(body), strings.NewReader(more)))
	if err != nil {
		return 0, nil, err
	}
	request.ContentLength = int64(len(body) + len(more))
	request.Header.Set("Authorization", "Bearer "+s.key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	text, err = io.ReadAll(response.Body)
	return response.StatusCode, text, err
}

func (s server) ask(r request, streamed bool) (got reply, err error) {
	closing := "}"
	if streamed {
		closing = `, "stream": true, "stream_options": {"include_usage": true}}`
	}
	var text []byte
	if got.status, text, err = s.call(http.MethodPost, "/v1/chat/completions", r.open, closing); err != nil {
		return got, err
	}
	if !streamed || got.status != http.StatusOK {
		err = got.add(text)
		return got, err
	}
	events, ended := bytes.CutSuffix(text, []byte("\n\ndata: [DONE]\n\n"))
	if !ended {
		return got, fmt.Errorf("the stream broke off, at %q", text[max(len(text)-200, 0):])
	}
	for event := range bytes.SplitSeq(events, []byte("\n\n")) {
		err = errors.Join(err, got.add(bytes.TrimPrefix(event, []byte("data: "))))
	}
	return got, err
}

// add takes in a completion, a chunk of one, or an error.
func (r *reply) add(text []byte) error {
	var piece struct {
		Error   struct{ Code, Message string }
		Choices []struct {
			Index          int
			Message, Delta struct{ Content string }
			Ending         string `json:"finish_reason"`
		}
		Usage struct {
			Tokens int `json:"completion_tokens"`
		}
	}
	err := json.Unmarshal(text, &piece)
	r.code, r.refusal, r.tokens = piece.Error.Code, piece.Error.Message, r.tokens+piece.Usage.Tokens
	for _, c := range piece.Choices {
		for len(r.choices) <= c.Index {
			r.choices = append(r.choices, choice{})
		}
		r.choices[c.Index].text += c.Message.Content + c.Delta.Content
		r.choices[c.Index].ending += c.Ending
	}
	return err
}

func (s server) residentMegabytes() (int, error) {
	_, metrics, err := s.call(http.MethodGet, "/metrics", "", "")
	if err != nil {
		return 0, err
	}
	var size float64
	_, value, _ := bytes.Cut(metrics, []byte("\nprocess_resident_memory_bytes "))
	if _, err := fmt.Sscan(string(value), &size); err != nil {
		return 0, errors.New("/metrics does not give the resident memory")
	}
	return int(size / 1e6), nil
}
