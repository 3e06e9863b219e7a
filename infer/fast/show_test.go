package fast

import (
	"context"
	"fmt"
	"image"
	"testing"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestEvidenceIsShownAsItGrows(t *testing.T) {
	model := scripted(refuses("ball", "kite"), proposes(region), proposes(ballBox, farAway), segments(ball), segments(farAway), proposes(region), none, says("Red."))
	model.ask(t, Options{}, question)
	var got []string
	for _, soFar := range model.shown {
		line := fmt.Sprint(soFar.Trace[len(soFar.Trace)-1].Stage, " ", soFar.Evidence.Missing, " ", soFar.Evidence.Region != nil, " ", soFar.Evidence.Absent)
		for _, object := range soFar.Evidence.Objects {
			line += map[bool]string{true: " box", false: " mask"}[object.Mask == nil]
		}
		got = append(got, line)
	}
	same(t, "steps", got, []string{
		"switch [ball kite] false []", "region [ball kite] true []", "boxes [ball kite] true [] box box",
		"mask [ball kite] true [] mask box", "mask [ball kite] true [] mask mask", "boxes [ball kite] true [kite] mask mask",
	})
}

// A blurter is a model for CoFFT whose only token is a whole answer.
type blurter struct{ cofft.Session }

func (b blurter) Examine(_ context.Context, _ cofft.Task, reason func(cofft.Session) error) error {
	return reason(b)
}
func (blurter) Prompt() cofft.Prompt { return cofft.Prompt{Room: 100} }
func (blurter) Text([]int) string    { return "Answer: red" }
func (blurter) EndsTurn(int) bool    { return true }

func (blurter) Sample(_ image.Rectangle, _ []int, writers []cofft.Writer) (float64, []cofft.Map, error) {
	_, _, err := writers[0].Write([]float32{0})
	return 0, nil, err
}

func TestCoFFTShowsItsStepsAsSystemTwo(t *testing.T) {
	options := cofft.Defaults()
	options.Samples, options.Lambda, options.Crop = 1, 0, false
	var shown []string
	request := infer.Ask(question, photo)
	request.OnStep = func(details any) { shown = append(shown, fmt.Sprintf("%T", details)) }
	pipeline := testkit.Must(New(scripted(refuses("ball")), Options{CoFFT: testkit.Must(cofft.New(blurter{}, options))}))
	same(t, "answer", testkit.Must(pipeline.Answer(t.Context(), request)).Answer, "red")
	same(t, "steps", shown, []string{"fast.Result", "cofft.Result"})
}
