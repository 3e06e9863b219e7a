package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// echo answers with the last question, a word at a time, and then its images' sizes.
func echo(_ context.Context, request infer.Request) (infer.Result, error) {
	result := infer.Result{Answer: request.Messages[len(request.Messages)-1].Text(), StopReason: infer.EndOfTurn, PromptTokenIDs: make([]int, 10)}
	for _, img := range request.Images {
		result.Answer += fmt.Sprint(" ", img.Bounds().Size())
	}
	for word := range strings.SplitAfterSeq(result.Answer, " ") {
		token := infer.Token{Bytes: []byte(word), LogProb: -1}
		token.Likeliest = []infer.Token{token, {Bytes: []byte{0xc3}, LogProb: -2}}
		result.TokenIDs, result.Spelled = append(result.TokenIDs, 0), append(result.Spelled, token)
		if request.OnText != nil {
			request.OnText(word)
		}
	}
	return result, nil
}

type site struct {
	t   *testing.T
	url string
}

func siteOf(t *testing.T, options Options, generate infer.GeneratorFunc) site {
	web := httptest.NewServer(testkit.Must(New([]Model{{"org/base", "direct", generate}, {"cofft", "cofft", generate}}, options)))
	t.Cleanup(web.Close)
	return site{t, web.URL}
}

func (s site) client() openai.Client {
	return openai.NewClient(option.WithBaseURL(s.url+"/v1"), option.WithAPIKey("unused"), option.WithMaxRetries(0))
}

// call posts a body, or gets a path if there is none. Headers come as names and values in turn.
func (s site) call(ctx context.Context, path, body string, headers ...string) (status int, reply string) {
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""]
	request := testkit.Must(http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

const completions = "/v1/chat/completions"

func (s site) expect(status int, phrase, path, body string, headers ...string) {
	s.t.Helper()
	got, reply := s.call(s.t.Context(), path, body, headers...)
	var shaped struct {
		Error struct{ Message, Type, Code string }
	}
	if status >= 400 && (json.Unmarshal([]byte(reply), &shaped) != nil || shaped.Error.Message == "" || shaped.Error.Type == "" || shaped.Error.Code == "") {
		s.t.Errorf("%.200s: the error is not in OpenAI's shape: %.200s", body, reply)
	}
	if got != status || !strings.Contains(reply, phrase) {
		s.t.Errorf("%s %.200s %q: got %d %.300s, want %d with %q", path, body, headers, got, reply, status, phrase)
	}
}

func pngOf(width, height int) []byte {
	var file bytes.Buffer
	testkit.Check(png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
	return file.Bytes()
}

func dataURL(file []byte) string {
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(file)
}

// bodyWith is a question with some more fields.
func bodyWith(fields string) string {
	return `{"messages": [{"role": "user", "content": "Hi"}]` + fields + `}`
}

func bodyShowing(urls ...string) string {
	parts := ""
	for _, url := range urls {
		parts += fmt.Sprintf(`{"type": "image_url", "image_url": {"url": %q}},`, url)
	}
	return `{"messages": [{"role": "user", "content": [` + parts + `{"type": "text", "text": "Size?"}]}]}`
}

func TestTheOfficialClientGetsTheSameWholeAndStreamed(t *testing.T) {
	asked := make(chan infer.Request, 4)
	client := siteOf(t, Options{}, func(ctx context.Context, request infer.Request) (infer.Result, error) {
		asked <- request
		result, err := echo(ctx, request)
		result.StopReason, result.Details = infer.Length, fast.Result{System: fast.Two, PromptTokens: 30, GeneratedTokens: 7}
		return result, err
	}).client()
	if models := testkit.Must(client.Models.List(t.Context())).Data; len(models) != 2 || models[0].ID != "org/base" {
		t.Errorf("the models are %v", models)
	}
	testkit.Must(client.Models.Get(t.Context(), "org/base"))
	params := openai.ChatCompletionNewParams{
		Model: "org/base", N: openai.Int(2), Seed: openai.Int(7), Temperature: openai.Float(0.5), TopP: openai.Float(0.9), MaxCompletionTokens: openai.Int(9),
		Stop: openai.ChatCompletionNewParamsStopUnion{OfString: openai.String("\n")}, Logprobs: openai.Bool(true), TopLogprobs: openai.Int(2),
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
		Messages: []openai.ChatCompletionMessageParamUnion{
			openai.DeveloperMessage("Be brief."), openai.SystemMessage("Be kind."),
			openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
				openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: dataURL(pngOf(3, 2))}), openai.TextContentPart("Hi"),
			}),
			openai.AssistantMessage("Hello."), openai.UserMessage("é\n\ndata: [DONE]"),
		},
	}
	whole := testkit.Must(client.Chat.Completions.New(t.Context(), params))
	var streamed openai.ChatCompletionAccumulator
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		streamed.AddChunk(stream.Current())
	}
	testkit.Check(stream.Err())
	for _, reply := range []*openai.ChatCompletion{whole, &streamed.ChatCompletion} {
		last := reply.Choices[1]
		tokens, usage := last.Logprobs.Content, reply.Usage
		got := []any{len(reply.Choices), last.Message.Content, last.FinishReason, len(tokens), tokens[2].Token, tokens[0].TopLogprobs[1].Bytes, usage.PromptTokens, usage.TotalTokens}
		if diff := cmp.Diff([]any{2, "é\n\ndata: [DONE] (3,2)", "length", 3, "(3,2)", []int64{0xc3}, int64(30), int64(44)}, got); diff != "" {
			t.Error(diff)
		}
	}
	if evidence := whole.Choices[0].JSON.ExtraFields["evidence"].Raw(); !strings.Contains(evidence, `"system":2`) {
		t.Errorf("the evidence is %s", evidence)
	}
	first, second := <-asked, <-asked
	got := []any{min(first.Seed, second.Seed), first.Seed == second.Seed, first.Temperature, first.TopP, first.MaxTokens, first.Stop, first.Messages[0].Text(), first.Messages[1:3]}
	if diff := cmp.Diff([]any{uint64(7), false, 0.5, 0.9, 9, []string{"\n"}, "Be brief.\nBe kind.", []chat.Message{chat.Ask(1, "Hi"), chat.Reply("Hello.")}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFailureKeepsToItsRequestAndItsDetailsToTheLog(t *testing.T) {
	var log bytes.Buffer
	s := siteOf(t, Options{Log: &log}, func(ctx context.Context, request infer.Request) (infer.Result, error) {
		switch request.MaxTokens {
		case 1:
			panic("a secret")
		case 2:
			return infer.Result{}, fmt.Errorf("stage: %w", infer.ErrTooLong)
		case 3:
			return infer.Result{}, infer.Invalid("no such turn")
		}
		return echo(ctx, request)
	})
	for _, stream := range []string{"", `, "stream": true`} {
		s.expect(500, "the server's log", completions, bodyWith(`, "max_tokens": 1`+stream))
		s.expect(400, "context_length_exceeded", completions, bodyWith(`, "max_tokens": 2`+stream))
		s.expect(400, "no such turn", completions, bodyWith(`, "max_tokens": 3`+stream))
		s.expect(200, "Hi", completions, bodyWith(stream))
	}
	s.expect(200, `fovea_requests_total{model="org/base",status="400"} 4`, "/metrics", "")
	s.expect(200, `fovea_generated_tokens_total{model="org/base"} 2`, "/metrics", "")
	if !strings.Contains(log.String(), "a secret") {
		t.Errorf("the log has %q", &log)
	}
}

func TestAFailureInMidStreamReachesTheClient(t *testing.T) {
	heard := make(chan struct{})
	client := siteOf(t, Options{}, func(_ context.Context, request infer.Request) (infer.Result, error) {
		request.OnText("Half")
		<-heard
		return infer.Result{}, errors.New("broken")
	}).client()
	stream := client.Chat.Completions.NewStreaming(t.Context(), openai.ChatCompletionNewParams{Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")}})
	for stream.Next() {
		if stream.Current().Choices[0].Delta.Content == "Half" {
			close(heard)
		}
	}
	testkit.Mentions(t, stream.Err(), "failed to answer")
}

// waiting returns a generator that says when it starts and ends, and answers once it is released.
func waiting() (generate infer.GeneratorFunc, events, release chan string) {
	events, release = make(chan string, 8), make(chan string)
	return func(ctx context.Context, _ infer.Request) (infer.Result, error) {
		events <- "started"
		select {
		case answer := <-release:
			return infer.Result{Answer: answer}, nil
		case <-ctx.Done():
			events <- "ended"
			return infer.Result{}, ctx.Err()
		}
	}, events, release
}

func TestAClientThatLeavesFreesItsWorkAndItsPlaceInTheQueue(t *testing.T) {
	generate, events, _ := waiting()
	s := siteOf(t, Options{Limits: Limits{Queue: 1}}, generate)
	for _, stream := range []string{"", `, "stream": true`} {
		ctx, leave := context.WithCancel(t.Context())
		go s.call(ctx, completions, bodyWith(stream))
		<-events
		s.expect(429, "queue_full", completions, bodyWith(""))
		s.expect(200, "ok", "/health", "")
		leave()
		<-events
		for metrics := ""; !strings.Contains(metrics, "fovea_requests_in_flight 0"); {
			_, metrics = s.call(t.Context(), "/metrics", "")
		}
	}
}

func TestStoppingLetsRequestsFinishWithinTheGrace(t *testing.T) {
	for grace, want := range map[time.Duration]string{time.Hour: "In time.", 0: "server_stopping"} {
		generate, events, release := waiting()
		listener := testkit.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		ctx, stop := context.WithCancel(t.Context())
		s, served, replies := site{t, "http://" + listener.Addr().String()}, make(chan error), make(chan string)
		go func() {
			served <- testkit.Must(New([]Model{{"m", "direct", generate}}, Options{})).Serve(ctx, listener, grace)
		}()
		go func() {
			_, reply := s.call(t.Context(), completions, bodyWith(""))
			replies <- reply
		}()
		<-events
		stop()
		for status := -1; status != 0; {
			status, _ = s.call(t.Context(), "/health", "")
		}
		if grace > 0 {
			release <- want
		}
		if reply, err := <-replies, <-served; !strings.Contains(reply, want) || err != nil {
			t.Errorf("with a grace of %v, got %s and %v", grace, reply, err)
		}
	}
}
