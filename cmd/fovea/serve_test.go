//go:build cgo

package main

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// startServing returns the address of a server, which must stop cleanly when the test ends.
func startServing(t *testing.T, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "fovea", append([]string{"serve", "--addr", "127.0.0.1:0", "--dtype", "float32"}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env = append(os.Environ(), "OMP_NUM_THREADS=1", apiKeyVariable+"=")
	log := bufio.NewScanner(testkit.Must(cmd.StderrPipe()))
	testkit.Check(cmd.Start())
	t.Cleanup(func() {
		for log.Scan() {
			t.Log(log.Text())
		}
		if _ = cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("the server ended with %v", cmd.ProcessState)
		}
	})
	for log.Scan() {
		if address, ready := strings.CutPrefix(log.Text(), "Listening on "); ready {
			return address
		}
		t.Log(log.Text())
	}
	t.Fatal("the server never listened")
	return ""
}

type served struct {
	Status  int
	Choices []struct {
		Message      struct{ Content string }
		FinishReason string `json:"finish_reason"`
		Evidence     json.RawMessage
	}
	Usage map[string]int
}

func post(t *testing.T, address, body string) (reply served) {
	response, err := http.DefaultClient.Do(testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, address+"/v1/chat/completions", strings.NewReader(body))))
	testkit.Check(err)
	defer response.Body.Close()
	testkit.Check(json.Unmarshal(testkit.Must(io.ReadAll(response.Body)), &reply))
	reply.Status = response.StatusCode
	return reply
}

func chatBody(model, question, more string, imageFiles ...string) string {
	var parts []byte
	for _, file := range imageFiles {
		parts = fmt.Appendf(parts, `{"type": "image_url", "image_url": {"url": "data:;base64,%s"}},`, base64.StdEncoding.EncodeToString(testkit.Must(os.ReadFile(file))))
	}
	return fmt.Sprintf(`{"model": %q, "messages": [{"role": "user", "content": [%s{"type": "text", "text": %q}]}]%s}`, model, parts, question, more)
}

func TestEachOfManyClientsGetsTheAnswerThatItWouldAlone(t *testing.T) {
	address := startServing(t, "--model", fixture.Model("llava"), "--adapter", fixture.Parity("llava", "adapter"),
		"--max-tokens", "8", "--max-steps", "2", "--foresight", "2", "--step-tokens", "3")
	images := []string{fixture.Parity("wide.png"), fixture.Parity("tall.png"), fixture.Parity("square.png")}
	var bodies []string
	for i := range 24 {
		more := []string{"", `, "n": 2, "temperature": 1, "seed": 5`, `, "stop": ["e"]`, `, "max_tokens": 3`}[i%4]
		bodies = append(bodies, chatBody([]string{"base", fixture.Parity("llava", "adapter"), "cofft"}[i%3], fmt.Sprint("Is there a cat ", i), more, images[i%2:][:[]int{1, 1, 1, 0, 2}[i%5]]...))
	}
	valid := len(bodies)
	bodies = append(bodies, bodies[0][:200], chatBody("base", "What?", "", fixture.Parity("chat.jsonl")),
		chatBody("base", strings.Repeat("a cat ", 900), ""), chatBody("cofft", " ", "", images[0]))
	answer := func(body string) served {
		reply := post(t, address, body)
		for i := range reply.Choices {
			reply.Choices[i].Evidence = nil // it has timings
		}
		return reply
	}
	var alone []served
	for i, body := range bodies {
		if alone = append(alone, answer(body)); alone[i].Status != map[bool]int{true: 200, false: 400}[i < valid] {
			t.Fatalf("request %d got %+v", i, alone[i])
		}
	}
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			for _, i := range rand.New(rand.NewPCG(uint64(client), 0)).Perm(len(bodies))[:12] {
				if diff := cmp.Diff(alone[i], answer(bodies[i])); diff != "" {
					t.Errorf("request %d: %s", i, diff)
				}
			}
		})
	}
	clients.Wait()

	direct := testkit.Must(exec.CommandContext(t.Context(), "fovea", "infer", "--model", fixture.Model("llava"), "--dtype", "float32",
		"--max-tokens", "8", "--image", images[0], "--question", "Is there a cat 0").Output())
	if got := alone[0].Choices[0].Message.Content; got+"\n" != string(direct) {
		t.Errorf("the server said %q, and infer %q", got, direct)
	}
}

func TestServedNamesAreShortAndDistinct(t *testing.T) {
	adapters := []engine.Adapter{
		{Role: "switch", Dir: "/all/switch"}, {Role: "sft", Dir: "/runs/a/adapter"}, {Role: "sft", Dir: "/runs/b/adapter"}, {Dir: "/x/fast"}, {Dir: "/y/lora"}, {Dir: "/z/lora"},
	}
	if got := servedNames(adapters, "fast"); !slices.Equal(got, []string{"switch", "a", "b", "/x/fast", "/y/lora", "/z/lora"}) {
		t.Errorf("got %q", got)
	}
}
