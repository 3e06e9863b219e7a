package geom

import (
	"encoding/json"
	"image"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestInAndOutOfAFrame(t *testing.T) {
	if got := (Box{20, 0, 30, 30}).In(Box{10, -10, 50, 10}); got != (Box{0.25, 0.5, 0.5, 2}) {
		t.Errorf("got %v", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		b, frame := drawBox(t), drawBox(t).Grow(1, 2)
		back := b.In(frame).OutOf(frame)
		if frame.In(frame) != (Box{0, 0, 1, 1}) || !back.Grow(1e-12, 1e-12).Contains(b) || !b.Grow(1e-12, 1e-12).Contains(back) {
			t.Fatalf("%v came back from %v as %v", b, frame, back)
		}
	})
}

func TestPixelsAreTheNearestWithinBounds(t *testing.T) {
	for box, want := range map[Box]image.Rectangle{
		{1.4, 2.6, 7.5, 8.49}:                  image.Rect(1, 3, 8, 8),
		{3.1, 3.1, 3.2, 3.2}:                   image.Rect(3, 3, 4, 4),
		{50, -9, 60, -5}:                       image.Rect(39, 0, 40, 1),
		{9, 9, 2, 2}:                           image.Rect(9, 9, 10, 10),
		{math.Inf(-1), -1, 1e300, math.Inf(1)}: image.Rect(0, 0, width, height),
	} {
		if got := box.Pixels(image.Rect(0, 0, width, height)); got != want {
			t.Errorf("%v: got %v, want %v", box, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		b, bounds := drawBox(t), pixelsOf(drawBox(t).Grow(1, 1))
		got, shared := b.Pixels(bounds), pixelsOf(b).Intersect(bounds)
		if got.Empty() || !got.In(bounds) || (!shared.Empty() && got != shared) || Of(got).Pixels(bounds) != got {
			t.Fatalf("%v within %v gives %v", b, bounds, got)
		}
	})
}

func TestBoxInJSON(t *testing.T) {
	want := Box{1, 2.5, 3, 4}
	text := testkit.Must(json.Marshal(want))
	var got Box
	if err := json.Unmarshal(text, &got); err != nil || got != want || string(text) != "[1,2.5,3,4]" {
		t.Errorf("%s reads as %v, %v", text, got, err)
	}
	testkit.Mentions(t, json.Unmarshal([]byte("[1,2,3]"), &got), "four numbers, not 3")
}
