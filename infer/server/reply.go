package server

import (
	"github.com/fovea-vlm/fovea/infer"
)

func (c *completion) envelope(kind string, choices ...object) object {
	return object{"id": c.id, "object": kind, "created": c.started.Unix(), "model": c.model.Name, "choices": append([]object{}, choices...)}
}

func (c *completion) reply() object {
	choices := make([]object, len(c.results))
	for i, result := range c.results {
		choices[i] = c.ending(i)
		choices[i]["message"] = object{"role": "assistant", "content": result.Answer, "refusal": nil}
	}
	reply := c.envelope("chat.completion", choices...)
	reply["usage"] = c.usage()
	return reply
}

// ending returns all of a choice but its text.
func (c *completion) ending(index int) object {
	result := c.results[index]
	choice := object{"index": index, "finish_reason": "stop", "logprobs": nil}
	if result.StopReason == infer.Length {
		choice["finish_reason"] = "length"
	}
	if c.asked.LogProbs {
		choice["logprobs"] = object{"content": c.logProbs(result.Spelled), "refusal": nil}
	}
	if result.Details != nil {
		choice["evidence"] = result.Details
	} else if len(result.Masks) > 0 {
		choice["evidence"] = result
	}
	return choice
}

func (c *completion) logProbs(tokens []infer.Token) []object {
	wanted := 0
	if c.asked.TopLogProbs != nil {
		wanted = int(*c.asked.TopLogProbs)
	}
	all := make([]object, len(tokens))
	for i, token := range tokens {
		top := []object{}
		for _, other := range token.Likeliest[:min(wanted, len(token.Likeliest))] {
			top = append(top, spell(other))
		}
		all[i] = spell(token)
		all[i]["top_logprobs"] = top
	}
	return all
}

func spell(token infer.Token) object {
	const impossible = -9999.0 // as OpenAI writes it
	bytes := make([]int, len(token.Bytes))
	for i, b := range token.Bytes {
		bytes[i] = int(b)
	}
	return object{"token": string(token.Bytes), "logprob": max(token.LogProb, impossible), "bytes": bytes}
}

// spent counts the prompt once, however many choices share it.
func (c *completion) spent() (prompt, generated int) {
	for _, result := range c.results {
		read, written := result.Spent()
		prompt, generated = max(prompt, read), generated+written
	}
	return prompt, generated
}

func (c *completion) usage() object {
	prompt, generated := c.spent()
	return object{"prompt_tokens": prompt, "completion_tokens": generated, "total_tokens": prompt + generated}
}
