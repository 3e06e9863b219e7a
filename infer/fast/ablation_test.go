package fast

import (
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

func TestWithoutAnAdapter(t *testing.T) {
	for name, test := range map[string]struct {
		without  []Part
		search   []line
		objects  []Object
		findings string
	}{
		"seg": {[]Part{Seg}, []line{proposes(region), proposes(ballBox)}, []Object{boxOnly}, "ball <image> at location [0.550, 0.600, 0.525, 0.575]"},
		"proposal": {
			[]Part{Proposal}, []line{segments(ball)},
			[]Object{{Name: "ball", Box: ball, Mask: maskOf(ball), Region: whole}}, "ball <image> at location [0.555, 0.590, 0.530, 0.570]",
		},
		"proposal, and absent": {[]Part{Proposal}, []line{noMask}, nil, "ball is not there"},
		"both":                 {switchOnly, nil, nil, "The ball is most likely to appear under the tree"},
	} {
		t.Run(name, func(t *testing.T) {
			script := append(append([]line{refuses("ball")}, test.search...), says("Red."))
			leftOut := scripted(script...).ask(t, Options{Without: test.without}, question)
			same(t, "objects", leftOut.Evidence.Objects, test.objects)
			evidenceShown(t, leftOut, test.findings)
			remarks(t, leftOut)

			model, notes := scripted(script...), []string{}
			for _, part := range test.without {
				model.lacks, notes = append(model.lacks, string(part)), append(notes, "No "+string(part)+" adapter")
			}
			unloaded := model.ask(t, Options{}, question)
			same(t, "evidence when it is not loaded", unloaded.Evidence, leftOut.Evidence)
			remarks(t, unloaded, notes...)
		})
	}
}

func TestSystem1DoesNotMissTheOtherAdapters(t *testing.T) {
	model := &fake{script: []line{says("Red.")}, lacks: []string{proposalAdapter, segAdapter}}
	remarks(t, model.ask(t, Options{}, question))
}

func TestAnEmptyMaskLocatesNothing(t *testing.T) {
	result := scripted(refuses("ball"), segments(geom.Box{}), says("Red.")).ask(t, Options{Without: []Part{Proposal}}, question)
	same(t, "request", result.Trace[1].Prompt, "<image>Please segment the ball in this image.")
	evidenceShown(t, result, "ball")
	remarks(t, result, "not located")
}

func TestWithoutNamesOrClues(t *testing.T) {
	for part, want := range map[Part]protocol.Search{Missing: {Question: question, Clue: ballClue}, Clues: {Question: question, Object: "ball"}} {
		model := fullChain()
		result := model.ask(t, Options{Without: []Part{part}}, question)
		same(t, "region prompt", model.requests[1].Messages[0], want.AskRegion())
		same(t, "boxes prompt", model.requests[2].Messages[0], want.AskBoxes(region))
		same(t, "name", result.Evidence.Objects[0].Name, want.Name())
	}
}

func TestWithoutNamesAndCluesThereIsOneSearch(t *testing.T) {
	model := scripted(refuses("ball", "kite"), proposes(region), none, says("Red."))
	model.ask(t, Options{Without: []Part{Missing, Clues}}, question)
	same(t, "prompt", model.requests[1].Messages[0], protocol.Search{Question: question}.AskRegion())
}

func TestWithoutAnythingTheQuestionIsAskedAgain(t *testing.T) {
	result := scripted(refuses("ball"), says("Red.").at(0.9)).ask(t, Options{Without: []Part{Proposal, Seg, Missing, Clues}}, question)
	same(t, "prompt", result.Trace[1].Prompt, "<image>"+question)
	same(t, "answer", result.Answer, "Red.")
}
