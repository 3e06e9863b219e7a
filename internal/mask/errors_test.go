package mask

import (
	"bytes"
	"encoding/json"
	"image"
	"math"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestBadPolygons(t *testing.T) {
	sound := []float64{0, 0, 4, 0, 4, 4}
	for want, polygons := range map[string][][]float64{
		"no polygons":                  nil,
		"polygon 0 has 0 point(s)":     {{}},
		"polygon 1 has 2 point(s)":     {sound, {1, 1, 3, 3}},
		"odd number of coordinates, 7": {{0, 0, 4, 0, 4, 4, 2}},
		"not a finite number":          {{0, 0, 4, math.NaN(), 4, 4}},
		"has a coordinate that is not": {{0, 0, math.Inf(-1), 0, 4, 4}},
		"1e+12, which is too large":    {{0, 0, 1e12, 0, 4, 4}},
		"too intricate":                {slices.Repeat([]float64{0, 0, 60_000, 4}, 40)},
	} {
		_, err := FromPolygons(polygons, 5, 60_000)
		testkit.Mentions(t, err, want)
	}
	_, err := FromPolygons([][]float64{sound}, 0, 5)
	testkit.Mentions(t, err, "must be positive")
}

func TestBadRuns(t *testing.T) {
	for want, runs := range map[string][]int{
		"only 0 of the 6 pixels":           nil,
		"only 5 of the 6 pixels of a 3x2":  {2, 3},
		"more than the 6 pixels":           {2, 5},
		"cover more than":                  {math.MaxInt, math.MaxInt, 8},
		"run 1 has the negative length -1": {4, -1, 3},
	} {
		_, err := FromRuns(runs, 2, 3)
		testkit.Mentions(t, err, want)
	}
}

func TestABadMaskIsNamedAndHasNoPixels(t *testing.T) {
	sound := testkit.Must(FromRuns([]int{1, 2, 3}, 2, 3))
	r := image.Rect(0, 0, 3, 2)
	for want, m := range map[string]Mask{
		"positive, not 0x0":   {},
		"positive, not -3x-2": {-2, -3, "06"},
		"only 0 of":           {2, 3, ""},
		"only 3 of":           {2, 3, "12"},
		"more than":           {2, 3, "129"},
		"negative length":     {2, 3, "4O3"},
		"' ' at byte 1":       {2, 3, "1 23"},
		"'é' at byte 2":       {2, 3, "12é"},
		"middle of a run":     {2, 3, "123P"},
		"too long":            {2, 3, "oooooooooooooo0"},
		"128 megapixels":      {60_000, 60_000, spellCounts([]int{0, 3_600_000_000})},
		"too large":           {math.MaxInt, math.MaxInt, "01"},
	} {
		testkit.Mentions(t, m.Check(), want)
		_, err := m.PNG()
		testkit.Mentions(t, err, want)
		shared, either := Overlap(m, sound)
		if m.Area() != 0 || !m.Bounds().Empty() || m.Clip(r).Area() != 0 || m.Upright(6).Area() != 0 ||
			!bytes.Equal(m.Window(r).Pix, make([]byte, 6)) || Union(m, sound) != sound || shared != 0 || either != 2 {
			t.Errorf("%v has pixels", m)
		}
	}
}

func TestBadJSON(t *testing.T) {
	for text, want := range map[string]string{
		`[1, 2]`:                                 "an RLE is",
		`{"counts": "123"}`:                      "an RLE is",
		`{"size": [2, 3]}`:                       "an RLE is",
		`{"size": [2, 3, 1], "counts": "123"}`:   "an RLE is",
		`{"size": [2, 3], "counts": [1.5, 4.5]}`: "whole",
		`{"size": [2, 3], "counts": [null, 6]}`:  "whole",
		`{"size": [2, 3], "counts": "12"}`:       "only 3 of",
		`{"size": [2, 3], "counts": [1, 2]}`:     "only 3 of",
	} {
		testkit.Mentions(t, json.Unmarshal([]byte(text), new(Mask)), want)
	}
}
