package mask

import (
	"encoding/json"
	"image"
	"os"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// A shape is polygons or runs, and what pycocotools makes of them.
type shape struct {
	Polygons            [][]float64
	Runs                []int
	Height, Width, Area int
	Counts              string
	Box                 [4]int
	Pixels              string // row by row, for a small image
}

func (s shape) draw() (Mask, error) {
	if s.Runs != nil {
		return FromRuns(s.Runs, s.Height, s.Width)
	}
	return FromPolygons(s.Polygons, s.Height, s.Width)
}

func spellPixels(window *image.Gray) string {
	return strings.NewReplacer("\x00", "0", "\xff", "1").Replace(string(window.Pix))
}

func TestShapesMatchPycocotools(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(string(testkit.Must(os.ReadFile("testdata/shapes.jsonl")))), "\n")
	for i, line := range lines {
		var s shape
		testkit.Check(json.Unmarshal([]byte(line), &s))
		want := Mask{Height: s.Height, Width: s.Width, Counts: s.Counts}
		if got, err := s.draw(); err != nil || got != want {
			t.Errorf("line %d: got %v, %v; want %v", i+1, got, err, want)
		}
		box := image.Rect(s.Box[0], s.Box[1], s.Box[0]+s.Box[2], s.Box[1]+s.Box[3])
		if err := want.Check(); err != nil || want.Area() != s.Area || want.Bounds() != box {
			t.Errorf("line %d: got %d pixels in %v, %v; want %d in %v", i+1, want.Area(), want.Bounds(), err, s.Area, box)
		}
		if s.Pixels == "" {
			continue
		}
		if got := spellPixels(want.Window(image.Rect(0, 0, s.Width, s.Height))); got != s.Pixels {
			t.Errorf("line %d: got the pixels %s, want %s", i+1, got, s.Pixels)
		}
	}
}
