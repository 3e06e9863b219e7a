package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type object = map[string]any

// A request is a body that lacks its closing brace, so that it can be sent streamed or not.
type request struct {
	name, open string
	want       reply
}

func readImages(dir string, most int) (images [][]byte, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if len(images) < most && slices.Contains([]string{".jpg", ".jpeg", ".png"}, strings.ToLower(filepath.Ext(entry.Name()))) {
			file, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			images = append(images, file)
		}
	}
	if len(images) == 0 {
		return nil, fmt.Errorf("%s has no JPEG or PNG images", dir)
	}
	return images, nil
}

// bodyOf is a conversation that starts with an image, whose turns are the user's and the model's by turns.
func bodyOf(image []byte, fields object, turns ...string) string {
	url := "data:;base64," + base64.StdEncoding.EncodeToString(image)
	messages := []object{{"role": "user", "content": []object{{"type": "image_url", "image_url": object{"url": url}}, {"type": "text", "text": turns[0]}}}}
	for i, text := range turns[1:] {
		messages = append(messages, object{"role": []string{"assistant", "user"}[i%2], "content": text})
	}
	body := object{"messages": messages}
	maps.Copy(body, fields)
	text, _ := json.Marshal(body)
	return string(text[:len(text)-1])
}

func validRequests(models []string, images [][]byte, tokens int) (all []request) {
	for _, model := range models {
		for i, image := range images {
			add := func(name string, fields object, turns ...string) {
				maps.Copy(fields, object{"model": model, "max_tokens": tokens})
				all = append(all, request{name: fmt.Sprintf("%s, image %d, %s", model, i+1, name), open: bodyOf(image, fields, turns...)})
			}
			add("a description", object{}, "Describe the image.")
			add("a short answer", object{}, "Is there a person?")
			add("log-probabilities", object{"logprobs": true, "top_logprobs": 2}, "What is in the background?")
			add("a stop text", object{"stop": []string{" a ", "."}}, "What is happening?")
			add("two samples", object{"n": 2, "temperature": 0.8, "seed": i}, "Write a caption.")
			add("a second turn", object{}, "Is it day?", "Yes.", "How can you tell?")
		}
	}
	return all
}

func badRequests(image []byte, bodyLimit int) []request {
	refusal := func(status int, code string) reply { return reply{status: status, code: code} }
	const vastGIF = "GIF89a\x28\x23\x28\x23\x00\x00\x00" // a header that says 9000 by 9000
	good := bodyOf(image, nil, "What?")
	return []request{
		{"half a body", good[:len(good)/2], refusal(400, "invalid_json")},
		{"a wrong type", bodyOf(image, object{"temperature": "hot"}, "What?"), refusal(400, "invalid_value")},
		{"an unknown model", bodyOf(image, object{"model": "no such model"}, "What?"), refusal(404, "model_not_found")},
		{"half an image", bodyOf(image[:len(image)/2], nil, "What?"), refusal(400, "invalid_image")},
		{"too many pixels", bodyOf([]byte(vastGIF), nil, "What?"), refusal(400, "invalid_image")},
		{"too many tokens", bodyOf(image, object{"max_tokens": 1 << 30}, "What?"), refusal(400, "invalid_value")},
		{"too long a prompt", bodyOf(image, nil, strings.Repeat("a ", 1<<19)), refusal(400, "context_length_exceeded")},
		{"too large a body", good + strings.Repeat(" ", bodyLimit), refusal(413, "request_too_large")},
	}
}
