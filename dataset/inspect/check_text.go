package inspect

import (
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

var segKinds = []dataset.Kind{dataset.Segment, dataset.Outlined, dataset.Referring, dataset.Reasoning}

func (s *suspect) checkTurns() {
	if err := chat.CheckTurns(s.Messages); err != nil {
		s.blame(source.BadTurns, "%v", err)
	}
	for i, message := range s.Messages {
		switch showsImage := chat.CountImages(s.Messages[i:i+1]) > 0; {
		case showsImage && message.Role != chat.User:
			s.blame(source.BadTurns, "turn %d, the %s's, shows an image, as only the user may", i+1, message.Role)
		case !showsImage && strings.TrimSpace(message.Text()) == "":
			s.blame(source.EmptyMessage, "turn %d, the %s's, has no text", i+1, message.Role)
		}
	}
}

func (s *suspect) answers() (answers []string) {
	for _, message := range s.Messages {
		if message.Role == chat.Assistant {
			answers = append(answers, message.Text())
		}
	}
	return answers
}

func (s *suspect) checkSegTokens() {
	if !slices.Contains(segKinds, s.Kind) {
		return
	}
	tokens, masks := strings.Count(strings.Join(s.answers(), "\n"), protocol.SegToken), 0
	for _, object := range s.Objects {
		if object.Mask != nil {
			masks++
		}
	}
	if tokens != masks {
		s.blame(SegMismatch, "its answers have %d %s for %s", tokens, protocol.SegToken, counted(masks, "masked object"))
	}
}

func (s *suspect) checkRefusal() {
	answers := s.answers()
	if len(answers) == 0 {
		return
	}
	switch _, refuses := protocol.ParseRefusal(answers[0]); {
	case refuses && !s.Kind.Refuses():
		s.blame(RefusalMismatch, "its kind is %q, but it refuses", s.Kind)
	case !refuses && s.Kind.Refuses():
		s.blame(RefusalMismatch, "its kind is %q, but it does not refuse", s.Kind)
	}
}
