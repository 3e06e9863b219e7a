package protocol

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// padded returns the square that has a view in its middle.
func padded(view geom.Box) geom.Box {
	side := max(view.Width(), view.Height())
	return view.Grow((side-view.Width())/2, (side-view.Height())/2)
}

func TestBoxesAreLeftRightTopBottom(t *testing.T) {
	view := geom.Sized(100, 50, 200, 100)
	reply := []chat.Message{ReplyBoxes(view, geom.Sized(120, 80, 20, 10), view)}
	if got, want := Reframe(reply, padded(view))[0].Text(), "[0.100, 0.200, 0.400, 0.450]; [0.000, 1.000, 0.250, 0.750]"; got != want {
		t.Errorf("padded: got %q, want %q", got, want)
	}
	if got, want := reply[0].Text(), "[0.100, 0.200, 0.300, 0.400]; [0.000, 1.000, 0.000, 1.000]"; got != want {
		t.Errorf("the original, after Reframe: got %q, want %q", got, want)
	}
	if got := ReplyBoxes(view).Text(); got != NoBox {
		t.Errorf("no boxes: got %q", got)
	}
}

func TestBoxesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pixels := func(least int, name string) float64 { return float64(rapid.IntRange(least, 4000).Draw(t, name)) }
		view := geom.Sized(pixels(0, "x"), pixels(0, "y"), pixels(400, "width"), pixels(400, "height"))
		frame := view
		if rapid.Bool().Draw(t, "padded") {
			frame = padded(view)
		}
		corner, size := rapid.Float64Range(0, 0.9), rapid.Float64Range(0.02, 1)
		want := geom.Sized(corner.Draw(t, "left"), corner.Draw(t, "top"), size.Draw(t, "wide"), size.Draw(t, "tall")).OutOf(view).Intersect(view)

		reply := Reframe([]chat.Message{ReplyBoxes(view, want)}, frame)[0].Text()
		got, understood := ParseBoxes(reply, frame, view)
		rounding := cmpopts.EquateApprox(0, 0.000501*max(frame.Width(), frame.Height()))
		if !understood || !cmp.Equal(got, []geom.Box{want}, rounding) || !view.Contains(got[0]) {
			t.Fatalf("%q gave %v, %v; want %v", reply, got, understood, want)
		}
	})
}

func TestParseBoxes(t *testing.T) {
	view := geom.Sized(0, 0, 200, 100)
	left := []geom.Box{geom.Sized(0, 0, 100, 100)}
	for _, test := range []struct {
		name, reply string
		want        []geom.Box
		understood  bool
	}{
		{"none", " None.", nil, true},
		{"loosely spelled, and over the padding", "It is at [0,.5 , 0, 1.0].", left, true},
		{"a repeat", "[0, 0.5, 0, 1]; [0, 0.5, 0, 1]", left, true},
		{"cut short after one box", "[0, 0.5, 0, 1]; [0.500, 0.7", left, true},
		{"nothing", "", nil, false},
		{"a longer word", "nonetheless", nil, false},
		{"three numbers", "[0.1, 0.2, 0.3]", nil, false},
		{"pixels", "[0, 20, 0, 40]", nil, false},
		{"a negative number", "[-0.1, 0.5, 0.3, 0.6]", nil, false},
		{"both sides out of order", "[0.5, 0.1, 0.6, 0.3]", nil, false},
		{"only padding", "[0.1, 0.5, 0.0, 0.2]", nil, false},
	} {
		got, understood := ParseBoxes(test.reply, padded(view), view)
		if understood != test.understood || !cmp.Equal(got, test.want) {
			t.Errorf("%s: got %v, %v; want %v, %v", test.name, got, understood, test.want, test.understood)
		}
	}
}

// unguessed returns the characters of a reply that guesses do not supply.
func unguessed(reply string, from int, guess func(string) string) string {
	var written strings.Builder
	for at := from; at < len(reply); at++ {
		for _, char := range []byte(guess(reply[:at])) {
			if at == len(reply) || reply[at] != char {
				break
			}
			at++
		}
		written.WriteString(reply[at:min(at+1, len(reply))])
	}
	return written.String()
}

func TestGuessesLeaveOnlyTheDigitsOfBoxes(t *testing.T) {
	reply := "[0.100, 0.250, 0.300, 0.475]; [0.500, 0.600, 0.700, 0.800]"
	if got, want := unguessed(reply, 0, GuessBoxes), "1253475;5678"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGuessesLeaveOnlyTheNamesAndPlacesOfARefusal(t *testing.T) {
	reply := Refusal{[]string{"cup", "mouse"}, []string{Clue("cup", false, "on", "desk"), Clue("mouse", false, "under", "lamp")}}.String()
	if got, want := unguessed(reply, len(refusalPreamble), GuessRefusal), "cup, mouse. on the desk. under the lamp."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
