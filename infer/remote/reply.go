package remote

import (
	"encoding/json"
	"strings"

	"github.com/fovea-vlm/fovea/infer"
)

// maxReplyBytes is far more than any model's longest answer.
const maxReplyBytes = 16 << 20

type completion struct {
	Choices []struct {
		Message *struct {
			Content content `json:"content"`
			Refusal string  `json:"refusal"`
		} `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
}

// content is an answer, which servers write as a string, as null or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []part
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	var text strings.Builder
	for _, p := range parts {
		if p.Type == "text" {
			text.WriteString(p.Text)
		}
	}
	*c = content(text.String())
	return nil
}

// resultOf reads a reply, and reports whether it is a completion.
func resultOf(body []byte) (infer.Result, bool) {
	var reply completion
	if json.Unmarshal(body, &reply) != nil || len(reply.Choices) == 0 {
		return infer.Result{}, false
	}
	result := infer.Result{StopReason: infer.EndOfTurn}
	choice := reply.Choices[0]
	switch {
	case choice.FinishReason == "content_filter":
		return result, true
	case choice.FinishReason == "error" || choice.Message == nil:
		return infer.Result{}, false
	case choice.FinishReason == "length":
		result.StopReason = infer.Length
	}
	if choice.Message.Refusal == "" {
		result.Answer = string(choice.Message.Content)
	}
	return result, true
}
