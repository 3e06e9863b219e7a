package fast

import (
	"testing"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

var switchOnly = []Part{Proposal, Seg}

func TestChoiceOfSystem(t *testing.T) {
	for name, test := range map[string]struct {
		options   Options
		first     line
		threshold float64
		want      System
	}{
		"unlikely refusal":     {Options{}, says("Red.").at(0.49), 0, One},
		"likely refusal":       {Options{}, refuses("ball").at(0.5), 0, Two},
		"low threshold":        {Options{Threshold: 0.2}, refuses("ball").at(0.3), 0.2, Two},
		"high threshold":       {Options{Threshold: 1}, says("Red.").at(0.9), 1, One},
		"forced 1":             {Options{System: One}, says("Red.").at(1), 2, One},
		"forced 1, triggering": {Options{System: One}, says("SORRY, I can not answer."), 2, One},
		"forced 2":             {Options{System: Two}, refuses("ball").at(0), 0, Two},
	} {
		t.Run(name, func(t *testing.T) {
			model := scripted(test.first)
			if test.want == Two {
				model.script = append(model.script, says("Red."))
			}
			test.options.Without = switchOnly
			result := model.ask(t, test.options, question)
			same(t, "system", result.System, test.want)
			same(t, "probability", result.SlowProbability, test.first.refusal)
			same(t, "opening", *model.requests[0].Opening, infer.Opening{
				Text: protocol.RefusalOpening, Rest: protocol.RefusalRest,
				Threshold: test.threshold, Greedy: test.options.System == Auto && test.threshold == 0,
			})
			remarks(t, result)
		})
	}
}

func TestALateTriggerStartsSystem2(t *testing.T) {
	result := scripted(says("Well. "+refuses("ball").text), says("Red.")).ask(t, Options{Without: switchOnly}, question)
	same(t, "system", result.System, Two)
	same(t, "missing", result.Evidence.Missing, []string{"ball"})
	remarks(t, result, "held one anyway")
}

func TestOnlyRefusalsAreGuessed(t *testing.T) {
	model := scripted(says("Red."))
	model.ask(t, Options{}, question)
	guess := model.requests[0].Guess
	same(t, "in an answer", guess("The ball is"), "")
	same(t, "in a refusal", guess(protocol.Refusal{Missing: []string{"ball"}}.String()), "\nThe ball is most likely to appear")
}

func TestAnswersStreamAsSoonAsTheyAreCertain(t *testing.T) {
	forced, slow := scripted(says("It is red.")), fullChain()
	forced.ask(t, Options{System: One}, question)
	slow.ask(t, Options{}, question)
	same(t, "System 1", forced.streamed, []string{"It is red."})
	same(t, "System 2", slow.streamed, []string{"", "", "", "", "It is red."})
}

func TestTheUsersSettingsAreForAnswers(t *testing.T) {
	type settings struct {
		MaxTokens   int
		Temperature float64
	}
	cut := line{adapter: switchAdapter, text: "Sorry, I", refusal: 0.9, cut: true}
	short, warm, refusal := settings{MaxTokens: 3}, settings{Temperature: 0.7}, settings{MaxTokens: refusalTokens}
	search := []settings{{MaxTokens: protocol.BoxTokens}, {MaxTokens: maxInstances * protocol.BoxTokens}, {MaxTokens: maskTokens}}
	for name, test := range map[string]struct {
		system   System
		user     settings
		before   []line
		switches []settings
	}{
		"a refusal that fits":         {Auto, short, nil, []settings{short}},
		"a refusal that is cut short": {Auto, short, []line{cut}, []settings{short, refusal}},
		"a sampled refusal":           {Auto, warm, []line{refuses("bell")}, []settings{warm, refusal}},
		"a forced refusal":            {Two, settings{3, 0.7}, nil, []settings{refusal}},
	} {
		t.Run(name, func(t *testing.T) {
			model, request := scripted(append(test.before, fullChain().script...)...), infer.Ask(question, photo)
			request.MaxTokens, request.Temperature, request.Seed = test.user.MaxTokens, test.user.Temperature, 7
			result := model.answer(t, Options{System: test.system}, request)
			var got []settings
			for _, call := range model.requests {
				got = append(got, settings{call.MaxTokens, call.Temperature})
			}
			same(t, "settings", got, append(append(test.switches, search...), test.user))
			same(t, "seed", model.requests[len(got)-1].Seed, 7)
			same(t, "missing", result.Evidence.Missing, []string{"ball"})
		})
	}
}
