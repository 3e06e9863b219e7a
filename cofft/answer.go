package cofft

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/infer"
)

const (
	answerCue = "Answer:"
	// answerReserve is the room in the context that reasoning leaves for the cue, a line break and a short answer.
	answerReserve    = 32
	mostAnswerTokens = 4096
)

var statedAnswer = regexp.MustCompile(`(?i)\banswer\**\s*:[\s*]*([^\s*].*)`)

func answerTokens(request infer.Request) int {
	return min(cmp.Or(request.MaxTokens, infer.DefaultMaxTokens), mostAnswerTokens)
}

// conclude finds the answer in the chain, or else asks for it in one greedy call on the whole image.
func (r *run) conclude() error {
	chain := r.Text(r.result.TokenIDs)
	r.result.Reasoning = strings.TrimSpace(r.Opening + chain)
	said := r.withoutMarker(chain)
	if stated := statedAnswer.FindAllStringSubmatch(said, -1); stated != nil {
		r.result.Answer = strings.TrimRight(stated[len(stated)-1][1], "* \t\r")
		return nil
	}
	if r.result.StopReason == infer.EndOfTurn && said != "" && !strings.Contains(said, "\n") && len(r.result.Steps) == 1 {
		r.result.Answer = said // the model answered outright
		return nil
	}

	cue := answerCue
	if r.result.Reasoning != "" && !strings.HasSuffix(chain, "\n") {
		cue = "\n" + cue
	}
	asked := slices.Concat(r.result.TokenIDs, r.Tokens(cue))
	last := &draft{
		Vocabulary: r.Session, sampler: infer.NewSampler(0, 0), marker: r.Marker,
		steps: 1, stepTokens: answerTokens(r.request), room: r.prompt.Room - len(asked),
	}
	_, _, err := r.Sample(r.whole, asked, []Writer{last})
	r.result.Answer, r.result.Prompted = r.withoutMarker(r.Text(last.tokens)), true
	r.result.GeneratedTokens += len(last.tokens)
	return err
}

// withoutMarker returns the text before the marker.
func (r *run) withoutMarker(text string) string {
	before, _, _ := strings.Cut(text, r.Marker)
	return strings.TrimSpace(before)
}
