package relevance

import (
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
)

func TestRegionIsTheHeaviestPartAboveTheThreshold(t *testing.T) {
	m := Map{Rows: 3, Cols: 5, Box: geom.Sized(10, 0, 100, 60), Values: []float32{
		9, 1, 0, 7, 1,
		0, 1, 1, 0, 6,
		1, 0, 2, 1, 0,
	}}
	if got, found := m.Region(); !found || got.IoU(geom.Sized(70, 0, 40, 40)) < 0.9999 {
		t.Errorf("got %v, want the two cells that touch at a corner and outweigh the peak", got)
	}
	if _, found := (Map{Rows: 1, Cols: 2, Values: []float32{3, 3}}).Region(); found {
		t.Error("a flat map has a region")
	}
}

func TestSmoothedSpreadsAPeakAndKeepsItsWeight(t *testing.T) {
	got := Map{Rows: 2, Cols: 3, Values: []float32{16, 0, 0, 0, 0, 0}}.Smoothed()
	if !slices.Equal(got.Values, []float32{9, 3, 0, 3, 1, 0}) {
		t.Errorf("got %v", got.Values)
	}
}
