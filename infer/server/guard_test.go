package server

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestBadRequestsAreRefusedByField(t *testing.T) {
	s := siteOf(t, Options{Limits: Limits{Body: 2 << 20, Pixels: 100, Tokens: 50}}, echo)
	for fields, phrase := range map[string]string{
		`, "max_tokens": 51`:                              "from 1 to 50",
		`, "max_tokens": 1.5`:                             "whole number",
		`, "max_completion_tokens": 0`:                    `"param":"max_completion_tokens"`,
		`, "temperature": -1`:                             `"param":"temperature"`,
		`, "top_p": "high"`:                               `"param":"top_p"`,
		`, "n": 1e300`:                                    `"param":"n"`,
		`, "seed": 1.5`:                                   `"param":"seed"`,
		`, "stop": 5`:                                     `"param":"stop"`,
		`, "stop": "` + strings.Repeat("a", 257) + `"`:    "256 bytes",
		`, "top_logprobs": 2`:                             "needs logprobs",
		`, "logprobs": true, "model": "cofft"`:            "evidence",
		`, "frequency_penalty": 0.5`:                      "unsupported_parameter",
		`, "tools": [{"type": "function"}]`:               "unsupported_parameter",
		`, "logit_bias": {"1": 1}`:                        "unsupported_parameter",
		`, "response_format": {"type": "json_object"}`:    "unsupported_parameter",
		`, "messages": []`:                                "duplicate",
		`, "other": ` + strings.Repeat("[", 20000):        "depth",
		`, "user": "` + "\xff" + `"`:                      "UTF-8",
		`, "stop": [` + strings.Repeat(`"a",`, 600) + `]`: "512 items",
	} {
		s.expect(400, phrase, completions, bodyWith(fields))
	}
	good := pngOf(8, 8)
	for body, phrase := range map[string]string{
		`[]`: "not a JSON object", `{`: "not a JSON object", `null`: "must end with", `{"messages": "Hi"}`: "must be an array",
		`{"messages": [{"role": "tool", "content": "x"}]}`:                                   "messages[0].role",
		`{"messages": [{"role": "user"}]}`:                                                   "messages[0].content",
		`{"messages": [{"role": "user", "content": [{"type": "text", "text": 1}]}]}`:         "messages[0].content[0].text",
		`{"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}`:             "messages[0].content[0].type",
		`{"messages": [{"role": "assistant", "content": "x"}]}`:                              "must end with",
		`{"messages": [{"role": "user", "content": "` + strings.Repeat("a ", 1<<19) + `"}]}`: "context_length_exceeded",
		bodyShowing(dataURL(good[:len(good)-20])):                                            "corrupt image",
		bodyShowing(dataURL([]byte("text"))):                                                 "not a JPEG",
		bodyShowing("data:image/png;base64,???"):                                             "base64",
		bodyShowing(dataURL(good), dataURL(good)):                                            "128 pixels",
		bodyShowing(strings.Fields(strings.Repeat("x ", 17))...):                             "17 images",
	} {
		s.expect(400, phrase, completions, body)
	}
	s.expect(404, "model_not_found", completions, bodyWith(`, "model": "gpt"`))
	s.expect(404, "unknown_url", "/v1/completions", bodyWith(""))
	s.expect(405, "POST", completions, "")
	large := bodyWith(`, "user": "` + strings.Repeat("a", 2<<20) + `"`)
	for _, body := range []io.Reader{strings.NewReader(large), io.MultiReader(strings.NewReader(large))} { // with a length, and without
		reply := httptest.NewRecorder()
		testkit.Must(New([]Model{{}}, Options{Limits: Limits{Body: 2 << 20}})).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost"+completions, body))
		if reply.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("a large body got %d", reply.Code)
		}
	}
}

func TestRequestsAsClientsReallyWriteThemAreAnswered(t *testing.T) {
	s := siteOf(t, Options{}, echo)
	url := dataURL(pngOf(5, 4))
	for _, body := range []string{
		"\ufeff" + bodyShowing(url) + "\r\n",
		bodyShowing(strings.TrimRight(url, "=")),
		bodyShowing("DATA:image/jpeg;BASE64," + url[22:40] + "\r\n" + url[40:]),
		`{"messages": [{"content": [{"image_url": "` + url + `", "type": "image_url"}], "role": "User", "name": "x"}], "model": "base", "max_tokens": 16.0,
		  "stop": null, "n": null, "seed": -1, "logit_bias": { }, "tools": [], "presence_penalty": 0, "top_k": -1, "response_format": {"type": "text"}, "user": "x"}`,
	} {
		s.expect(200, "(5,4)", completions, body)
	}
}

func TestOnlyThisSiteAndHoldersOfTheKeyAreServed(t *testing.T) {
	open := siteOf(t, Options{Hosts: []string{"gpu.test"}}, echo)
	for _, path := range []string{"/", "/v1/models", "/metrics"} {
		open.expect(403, "unknown_host", path, "", "Host", "localhost.other.test")
		for _, host := range []string{"LOCALHOST:1", "[::1]:1", "gpu.test"} {
			open.expect(200, "", path, "", "Host", host, "Origin", "http://"+host)
		}
	}
	for _, origin := range []string{"http://other.test", "null", "http://127.0.0.1:1"} {
		open.expect(403, "foreign_origin", completions, bodyWith(""), "Origin", origin)
	}
	keyed := siteOf(t, Options{APIKey: "key"}, echo)
	for path, body := range map[string]string{"/v1/models": "", "/v1/models/cofft": "", "/metrics": "", completions: bodyWith("")} {
		keyed.expect(401, "invalid_api_key", path, body)
		keyed.expect(401, "invalid_api_key", path, body, "Authorization", "Bearer keys")
		keyed.expect(200, "", path, body, "Authorization", "bearer key")
	}
	keyed.expect(200, "ok", "/health", "")
	keyed.expect(200, "<html", "/", "")
	everywhere := &net.TCPAddr{IP: net.IPv6unspecified}
	if without, with := (Options{}).Check(everywhere), (Options{APIKey: "key"}).Check(everywhere); !errors.Is(without, ErrNeedsKey) || with != nil {
		t.Errorf("without a key got %v, and with one %v", without, with)
	}
}

func TestImagesComeOnlyFromWhereTheServerIsToldTheyMay(t *testing.T) {
	var fetches atomic.Int32
	photos := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch fetches.Add(1); r.URL.Path {
		case "/elsewhere":
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1), http.StatusFound)
		case "/large":
			_, _ = w.Write(make([]byte, 2000))
		default:
			_, _ = w.Write(pngOf(7, 7))
		}
	}))
	defer photos.Close()
	outside := t.TempDir()
	inside := filepath.Join(outside, "images")
	testkit.Check(errors.Join(
		os.Mkdir(inside, 0o777), os.WriteFile(filepath.Join(inside, "a b.png"), pngOf(6, 6), 0o666),
		os.WriteFile(filepath.Join(outside, "private.png"), pngOf(1, 1), 0o666), os.Symlink("../private.png", filepath.Join(inside, "link.png")),
	))

	closed := siteOf(t, Options{}, echo)
	closed.expect(400, "--image-host", completions, bodyShowing(photos.URL))
	closed.expect(400, "--image-dir", completions, bodyShowing("file://"+inside+"/a%20b.png"))
	closed.expect(400, "must start with", completions, bodyShowing(inside+"/a b.png"))
	if fetches.Load() > 0 {
		t.Error("a URL was fetched")
	}
	open := siteOf(t, Options{ImageHosts: []string{"127.0.0.1"}, ImageDir: inside, Limits: Limits{Body: 1000}}, echo)
	open.expect(200, "(7,7) (6,6) (6,6)", completions, bodyShowing(photos.URL, "file://"+inside+"/a%20b.png", "file:a%20b.png"))
	open.expect(400, `fetches nothing from \"localhost\"`, completions, bodyShowing(photos.URL+"/elsewhere"))
	open.expect(400, "larger than", completions, bodyShowing(photos.URL+"/large"))
	for _, url := range []string{"file://" + outside + "/private.png", "file:../private.png", "file:link.png", "file:none.png", "file:."} {
		open.expect(400, "no such file", completions, bodyShowing(url))
	}
}
