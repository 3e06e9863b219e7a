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
	answerReserve = 32
)

var (
	anyCue     = regexp.MustCompile(`(?i)\banswer\**\s*:`)
	leadingCue = regexp.MustCompile(`^[\s*#-]*((the|final|short|correct)\s+)*answer\**\s*:`)
)

// statedAnswer returns what follows the last cue: the rest of its line, or if that is blank, of the chain.
// A cue in the middle of a line counts on the last line only.
func statedAnswer(chain string) string {
	lines := strings.Split(chain, "\n")
	for i, line := range slices.Backward(lines) {
		if cue := anyCue.FindStringIndex(line); cue != nil && (i == len(lines)-1 || leadingCue.MatchString(gist(line))) {
			return cmp.Or(strings.Trim(line[cue[1]:], "* \t\r"), strings.TrimSpace(strings.Join(lines[i+1:], "\n")))
		}
	}
	return ""
}

// conclude finds the answer in the chain, or else asks for it in one greedy call on the whole image.
func (r *run) conclude() error {
	chain := r.Text(r.result.TokenIDs)
	r.result.Reasoning = strings.TrimSpace(r.Opening + chain)
	said := r.withoutMarker(chain)
	if r.result.Answer = statedAnswer(said); r.result.Answer != "" {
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
		Vocabulary: r.Session, sampler: infer.NewSampler(0, 0, 0), marker: r.Marker,
		isLine: hasWords, steps: 1, stepTokens: cmp.Or(r.request.MaxTokens, infer.DefaultMaxTokens), room: r.prompt.Room - len(asked),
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
