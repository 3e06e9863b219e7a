//go:build cgo

package main

import (
	"fmt"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/fast"
)

// whole returns all that a method has to say of an answer.
func whole(result infer.Result) any {
	if result.Details != nil {
		return result.Details
	}
	return result
}

// summarize says in a few lines how an answer was reached.
func summarize(result infer.Result) string {
	switch details := result.Details.(type) {
	case cofft.Result:
		return summarizeCoFFT(details)
	case fast.Result:
		if details.CoFFT != nil {
			return summarizeFAST(details) + summarizeCoFFT(*details.CoFFT)
		}
		return cutOff(result) + summarizeFAST(details)
	}
	return cutOff(result)
}

func cutOff(result infer.Result) string {
	if result.StopReason != infer.Length {
		return ""
	}
	return fmt.Sprintf("The answer was cut off after %d tokens.\n", len(result.TokenIDs))
}

func summarizeFAST(result fast.Result) string {
	lines := []string{fmt.Sprintf("System %v in %.1f s; the refusal's probability was %.2f.", result.System, result.Seconds, result.SlowProbability)}
	lines = append(lines, result.Evidence.Clues...)
	for _, object := range result.Evidence.Objects {
		lines = append(lines, fmt.Sprintf("Found: %s at %s.", object.Name, spellBox(object.Box)))
	}
	for _, name := range result.Evidence.Absent {
		lines = append(lines, fmt.Sprintf("Not there: %s.", name))
	}
	for _, step := range result.Trace {
		if step.Fallback != "" {
			lines = append(lines, step.Fallback)
		}
	}
	return strings.Join(append(lines, result.Notes...), "\n  ") + "\n"
}

func summarizeCoFFT(result cofft.Result) string {
	crops, chances := result.Crops()
	lines := []string{fmt.Sprintf("CoFFT stopped (%s) after step %d, in %.1f s and %d sampled tokens. It cropped %d of %d times.",
		result.StopReason, len(result.Steps), result.Seconds, result.GeneratedTokens, crops, chances)}
	for _, step := range result.Steps {
		if lines = append(lines, step.Text); step.Gate != nil && step.Gate.Open() {
			lines = append(lines, "  Then it looked at "+spellBox(step.Focus)+".")
		}
	}
	return strings.Join(lines, "\n  ") + "\n"
}

func spellBox(box chat.Box) string {
	return fmt.Sprintf("[%.0f, %.0f, %.0f, %.0f]", box.X0, box.Y0, box.X1, box.Y1)
}
