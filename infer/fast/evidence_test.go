package fast

import (
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

var (
	ballSearch = protocol.Search{Question: question, Object: "ball", Clue: ballClue}
	boxOnly    = Object{Name: "ball", Box: ballBox, Region: region, Proposed: &ballBox}
	noSeg      = Options{Without: []Part{Seg}}
)

func TestChainOfEvidence(t *testing.T) {
	for stretches, location := range map[bool]string{true: "[0.555, 0.590, 0.560, 0.640]", false: "[0.555, 0.590, 0.530, 0.570]"} {
		model := fullChain()
		model.stretches = stretches
		result := model.ask(t, Options{}, question)

		same(t, "evidence", result.Evidence, Evidence{
			Missing: []string{"ball"}, Clues: []string{ballClue}, Region: &region,
			Objects: []Object{{Name: "ball", Box: ball, Mask: maskOf(ball), Region: region, Proposed: &ballBox}},
		})
		for i, want := range []chat.Message{
			chat.Ask(1, question), ballSearch.AskRegion(), ballSearch.AskBoxes(region), ballSearch.AskMask(region, ballBox),
			protocol.AskWithEvidence(question, whole, []protocol.Finding{{Name: "ball", Box: &ball, Mask: maskOf(ball)}}),
		} {
			same(t, "prompt", model.requests[i].Messages, []chat.Message{want})
			same(t, "stage", result.Trace[i].Stage, []Stage{SwitchStage, RegionStage, BoxesStage, MaskStage, AnswerStage}[i])
			same(t, "view", result.Trace[i].View, []geom.Box{whole, whole, region, region, whole}[i])
		}
		evidenceShown(t, result, "ball <image> at location "+location)
		same(t, "guess at boxes", model.requests[2].Guess(""), "[0.")
		same(t, "guesses at a mask", []string{model.requests[3].Guess("It"), model.requests[3].Guess("No")}, []string{" is [SEG].", ""})
		same(t, "last opening", model.requests[4].Opening, &infer.Opening{Text: protocol.RefusalOpening, Threshold: 2})
		same(t, "answer's tokens", result.TokenIDs, []int{5})
		remarks(t, result)
	}
}

func TestRegions(t *testing.T) {
	for name, test := range map[string]struct {
		reply   line
		want    geom.Box
		remarks []string
	}{
		"rounded":      {proposes(geom.Sized(200.4, 99.6, 100, 50)), region, nil},
		"over an edge": {proposes(geom.Sized(300, 150, 100, 100)), geom.Sized(300, 150, 100, 50), nil},
		"unreadable":   {babbles, whole, []string{"whole image"}},
		"a speck":      {proposes(geom.Sized(100, 100, 2, 2)), geom.Sized(85, 85, 32, 32), []string{"2×2"}},
		"a far sliver": {proposes(geom.Sized(398, 0, 2, 100)), geom.Sized(368, 0, 32, 100), []string{"widened"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := scripted(refuses("ball"), test.reply, none, says("No.")).ask(t, Options{}, question)
			same(t, "region", result.Evidence.Region, &test.want)
			same(t, "view", result.Trace[2].View, test.want)
			remarks(t, result, test.remarks...)
		})
	}
}

func TestUnreadableBoxesAreAskedForOnTheWholeImage(t *testing.T) {
	result := scripted(refuses("ball"), proposes(region), babbles, proposes(ballBox), segments(ball), says("Red.")).ask(t, Options{}, question)
	same(t, "objects", result.Evidence.Objects, []Object{{"ball", ball, maskOf(ball), whole, &ballBox}})
	same(t, "view for the mask", result.Trace[4].View, whole)
	remarks(t, result, "asked for again")
}

func TestAnUnlocatedObjectIsNotAbsent(t *testing.T) {
	for _, test := range []struct {
		script  []line
		remarks []string
	}{
		{[]line{refuses("ball"), proposes(region), babbles, babbles}, []string{"asked for again", "not located"}},
		{[]line{refuses("ball"), proposes(whole), babbles}, []string{"not located"}},
	} {
		result := scripted(append(test.script, says("Red.").at(0.9))...).ask(t, Options{}, question)
		same(t, "objects and absences", len(result.Evidence.Objects)+len(result.Evidence.Absent), 0)
		same(t, "answer", result.Answer, "Red.")
		evidenceShown(t, result, "ball")
		remarks(t, result, test.remarks...)
	}
}

func TestARefusalThatNamesNothing(t *testing.T) {
	model := scripted(refuses(), proposes(region), none, says("Red.").at(0.9))
	result := model.ask(t, Options{}, question)
	same(t, "prompt", model.requests[1].Messages[0], protocol.Search{Question: question}.AskRegion())
	same(t, "answer", result.Answer, "There is no such object in the image.")
	remarks(t, result, "names no object", "fixed sentence")
}

func TestAbsentObjects(t *testing.T) {
	for refusal, want := range map[float64]string{0.49: "I see neither.", 0.5: "There is no ball and no kite in the image."} {
		result := scripted(refuses("ball", "kite"), none, none, proposes(region), none, says("I see neither.").at(refusal)).ask(t, Options{}, question)
		same(t, "answer", result.Answer, want)
		same(t, "absent", result.Evidence.Absent, []string{"ball", "kite"})
		same(t, "the first search's region, for which none is no answer", result.Evidence.Region, &whole)
		evidenceShown(t, result, "ball is not there; kite is not there")
	}
	model := scripted(refuses("ball", "kite"), proposes(region), proposes(ballBox), proposes(region), none, says("Red.").at(0.9))
	same(t, "with one object found", model.ask(t, noSeg, question).Answer, "Red.")
}

func TestOnlyFourObjectsAreSearchedFor(t *testing.T) {
	searches := slices.Repeat([]line{proposes(region), none}, 4)
	result := scripted(slices.Concat([]line{refuses("a", "b", "c", "d", "e")}, searches, []line{says("Red.").at(0.9)})...).ask(t, Options{}, question)
	same(t, "absent", result.Evidence.Absent, []string{"a", "b", "c", "d"})
	same(t, "answer, as the fifth may be there", result.Answer, "Red.")
	remarks(t, result, "named 5 objects")
}

func TestOnlySixBoxesAreKept(t *testing.T) {
	var boxes []geom.Box
	for i := range 7 {
		box := geom.Sized(200+12*float64(i), 110, 10, 10)
		boxes = append(boxes, box, box.Grow(0, 0.3))
	}
	result := scripted(refuses("ball"), proposes(region), proposes(boxes...), says("Six.")).ask(t, noSeg, question)
	same(t, "count", len(result.Evidence.Objects), 6)
	same(t, "last box", result.Evidence.Objects[5].Box, boxes[10])
	remarks(t, result, "first 6 boxes")
}

func TestBoxesWithOneMaskAreOneInstance(t *testing.T) {
	result := scripted(refuses("ball"), proposes(region), proposes(ballBox, ballBox.Grow(8, 8), farAway),
		segments(ball), segments(ball), segments(farAway), says("Two.")).ask(t, Options{}, question)
	same(t, "objects", result.Evidence.Objects, []Object{
		{"ball", ball, maskOf(ball), region, &ballBox}, {"ball", farAway, maskOf(farAway), region, &farAway},
	})
}

func TestMasksStayNearTheirBoxes(t *testing.T) {
	reach := ballBox.Grow(20, 10)
	for name, test := range map[string]struct {
		reply   line
		want    Object
		remarks []string
	}{
		"a stray part": {segments(ball, farAway), Object{"ball", ball, maskOf(ball), region, &ballBox}, nil},
		"everything":   {segments(region), Object{"ball", reach, maskOf(reach), region, &ballBox}, nil},
		"elsewhere":    {segments(farAway), boxOnly, []string{"stands alone", "has no mask"}},
		"no mask":      {noMask, boxOnly, []string{"stands alone", "has no mask"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := scripted(refuses("ball"), proposes(region), proposes(ballBox), test.reply, says("Red.")).ask(t, Options{}, question)
			same(t, "objects", result.Evidence.Objects, []Object{test.want})
			remarks(t, result, test.remarks...)
		})
	}
}

func TestForceMask(t *testing.T) {
	for force, want := range map[bool]*infer.Opening{false: nil, true: {Text: protocol.MaskReply}} {
		model := fullChain()
		model.ask(t, Options{ForceMask: force}, question)
		same(t, "opening", model.requests[3].Opening, want)
	}
}

func TestCloseUpsThatDoNotFitTheContextLeaveTheirBoxes(t *testing.T) {
	model := scripted(refuses("ball"), proposes(region), proposes(ballBox, geom.Sized(250, 110, 9, 9), farAway), says("Three."))
	model.mostViews = 2
	result := model.ask(t, Options{Without: []Part{Seg}}, question)
	prompt := result.Trace[len(result.Trace)-1].Prompt
	same(t, "images and boxes", []int{strings.Count(prompt, "<image>"), strings.Count(prompt, "at location")}, []int{2, 3})
	remarks(t, result, "no room for every close-up")
}

func TestARefusalTooLongForLaterPromptsStillEndsInAnAnswer(t *testing.T) {
	model := scripted(refuses(strings.Repeat("ball ", 99)+"ball"), says("Red."))
	model.mostText = 400
	result := testkit.Must(testkit.Must(New(model, Options{})).Answer(t.Context(), infer.Ask(question, photo)))
	same(t, "answer", result.Answer, "Red.")
	same(t, "last prompt", model.requests[1].Messages[0].Text(), question)
	same(t, "says why", strings.HasPrefix(result.Trace[1].Fallback, "The prompt did not fit"), true)
}
