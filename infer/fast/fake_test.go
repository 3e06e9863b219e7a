package fast

import (
	"context"
	"encoding/json"
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// The scene of most tests: a wide photo, whose bounds do not start at 0, 0, with a ball in a region.
var (
	photo    = image.NewGray(image.Rect(-30, 70, 370, 270))
	whole    = geom.Sized(0, 0, 400, 200)
	region   = geom.Sized(200, 100, 100, 50)
	ballBox  = geom.Sized(220, 110, 20, 20) // as proposed
	ball     = geom.Sized(222, 112, 14, 16) // as segmented
	farAway  = geom.Sized(280, 140, 10, 10)
	ballClue = protocol.Clue("ball", false, "under", "tree")
)

const question = "What colour is the ball?"

// A line of a script is an adapter's next reply.
type line struct {
	adapter, text string
	refusal       float64    // the opening's probability
	boxes         []geom.Box // spelled for the view, in place of text
	masks         []geom.Box
	cut           bool // by the token limit
}

func says(text string) line { return line{adapter: switchAdapter, text: text, refusal: 0.1} }

func refuses(missing ...string) line {
	refusal := protocol.Refusal{Missing: missing}
	for _, name := range missing {
		refusal.Clues = append(refusal.Clues, protocol.Clue(name, false, "under", "tree"))
	}
	return line{adapter: switchAdapter, text: refusal.String(), refusal: 0.9}
}

func (l line) at(refusal float64) line {
	l.refusal = refusal
	return l
}

func proposes(boxes ...geom.Box) line { return line{adapter: proposalAdapter, boxes: boxes} }

func segments(masks ...geom.Box) line {
	return line{adapter: segAdapter, text: protocol.MaskReply, masks: masks}
}

var (
	none    = line{adapter: proposalAdapter, text: protocol.NoBox}
	babbles = line{adapter: proposalAdapter, text: "It is over there."}
	noMask  = line{adapter: segAdapter, text: "There is no ball in the image."}
	rambles = line{adapter: segAdapter, text: "Ball ball ball"}
)

func maskOf(boxes ...geom.Box) *mask.Mask {
	canvas := image.NewGray(image.Rect(0, 0, 400, 200))
	for i := range canvas.Pix {
		pixel := geom.Sized(float64(i%400), float64(i/400), 1, 1)
		if slices.ContainsFunc(boxes, func(box geom.Box) bool { return box.Contains(pixel) }) {
			canvas.Pix[i] = 255
		}
	}
	return new(mask.FromGray(canvas, 200, 400))
}

// A fake is a model that follows a script.
type fake struct {
	script    []line
	stretches bool // where it would pad
	lacks     []string
	mostText  int // in a prompt, if not 0
	mostViews int // that its context holds, if not 0
	requests  []infer.Request
	streamed  []string // what had reached the user as each call ended
	user      strings.Builder
	shown     []Result // what OnStep got
}

func scripted(script ...line) *fake { return &fake{script: script} }

func (f *fake) HasAdapter(role string) bool { return !slices.Contains(f.lacks, role) }

func (f *fake) Frame(view image.Rectangle) chat.Box {
	if f.stretches {
		return geom.Of(view)
	}
	side := max(view.Dx(), view.Dy())
	return geom.Of(view).Grow(float64(side-view.Dx())/2, float64(side-view.Dy())/2)
}

func (f *fake) Generate(_ context.Context, request infer.Request) (infer.Result, error) {
	if f.mostText > 0 && len(request.Messages[0].Text()) > f.mostText {
		return infer.Result{}, infer.ErrTooLong
	}
	if len(f.script) == 0 || f.script[0].adapter != request.Adapter {
		return infer.Result{}, fmt.Errorf("call %d, to the %s adapter, is not in the script", len(f.requests)+1, request.Adapter)
	}
	if f.mostViews > 0 && len(request.Images) > f.mostViews {
		return infer.Result{}, infer.ErrTooLong
	}
	next := f.script[0]
	f.script, f.requests = f.script[1:], append(f.requests, request)
	result := infer.Result{
		Answer: next.text, StopReason: infer.EndOfTurn, Timings: infer.Timings{Prefill: 2, Decode: 1},
		PromptTokenIDs: []int{1}, TokenIDs: []int{len(f.requests)}, LogProbs: []float64{-1},
	}
	if o := request.Opening; o != nil {
		greedy := next.refusal >= 0.5
		result.Opening = infer.OpeningOutcome{Probability: next.refusal, Greedy: greedy, Taken: o.Greedy && greedy || !o.Greedy && next.refusal >= o.Threshold}
	}
	if next.cut {
		result.StopReason = infer.Length
	}
	if next.boxes != nil {
		view := image.Rectangle{Max: request.Images[0].Bounds().Size()}
		if crop := chat.ImageParts(request.Messages)[0].Box; crop != nil {
			view = crop.Pixels(view)
		}
		result.Answer = protocol.ReplyBoxes(f.Frame(view), next.boxes...).Text()
	}
	for _, box := range next.masks {
		result.Masks = append(result.Masks, *maskOf(box))
	}
	if request.OnText != nil && !result.Opening.Taken {
		for word := range strings.SplitAfterSeq(result.Answer, " ") {
			request.OnText(word)
		}
	}
	f.streamed = append(f.streamed, f.user.String())
	return result, nil
}

func (f *fake) ask(t *testing.T, options Options, question string) Result {
	t.Helper()
	return f.answer(t, options, infer.Ask(question, photo))
}

// answer runs the whole script, and checks what holds of every run.
func (f *fake) answer(t *testing.T, options Options, request infer.Request) Result {
	t.Helper()
	request.OnText = func(piece string) { f.user.WriteString(piece) }
	var asShown []string
	request.OnStep = func(details any) {
		f.shown, asShown = append(f.shown, details.(Result)), append(asShown, string(testkit.Must(json.Marshal(details))))
	}
	result, err := testkit.Must(New(f, options)).Answer(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "lines left in the script", len(f.script), 0)
	same(t, "streamed text", f.user.String(), result.Answer)
	same(t, "steps", len(result.Trace), len(f.requests))
	calls := float64(len(f.requests))
	same(t, "timings", result.Timings, infer.Timings{Prefill: 2 * calls, Decode: calls})
	for i, kept := range f.shown {
		same(t, "a partial result, after the run", string(testkit.Must(json.Marshal(kept))), asShown[i])
	}
	last := f.shown[len(f.shown)-1]
	same(t, "the last partial result", []any{last.System, last.Evidence, last.Mask, last.Result}, []any{result.System, result.Evidence, result.Mask, infer.Result{}})
	for _, call := range f.requests {
		same(t, "a call has OnStep", call.OnStep != nil, false)
		if !slices.Equal(call.Images, slices.Repeat(request.Images, chat.CountImages(call.Messages))) {
			t.Errorf("a call to the %s adapter lacks the source image for each image part", call.Adapter)
		}
	}
	return result
}

// same compares to within the rounding of a box's three decimals.
func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	rounding := cmp.Comparer(func(a, b geom.Box) bool { return a.Grow(0.21, 0.21).Contains(b) && b.Grow(0.21, 0.21).Contains(a) })
	if diff := cmp.Diff(want, got, rounding, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// remarks checks that a result has one fallback, and then one note, for each phrase.
func remarks(t *testing.T, result Result, phrases ...string) {
	t.Helper()
	var all []string
	for _, step := range result.Trace {
		if step.Fallback != "" {
			all = append(all, step.Fallback)
		}
	}
	if all = append(all, result.Notes...); !slices.EqualFunc(all, phrases, strings.Contains) {
		t.Errorf("got the remarks %q, want ones that mention %q", all, phrases)
	}
}

// evidenceShown checks the list of findings in the last prompt.
func evidenceShown(t *testing.T, result Result, findings string) {
	t.Helper()
	want := "<image>Additional visual information to focus on: " + findings + ".\n" + question
	same(t, "last prompt", result.Trace[len(result.Trace)-1].Prompt, want)
}
