package dataset

import (
	"slices"
	"testing"
)

func TestBoxesGrowToTheGridOfTheirCrop(t *testing.T) {
	crop := Box{X0: 100, Y0: 50, X1: 300, Y1: 150}
	boxes := []Box{{X0: 151, Y0: 75, X1: 160, Y1: 101}, {X0: 170, Y0: 80, X1: 200, Y1: 120}, {X0: 290, Y0: 50, X1: 300, Y1: 51}}
	want := []Box{{X0: 150, Y0: 75, X1: 200, Y1: 125}, {X0: 250, Y0: 50, X1: 300, Y1: 75}}
	if got := onGrid(boxes, crop, 0.25); !slices.Equal(got, want) || !slices.Equal(onGrid(boxes, crop, 0), boxes) {
		t.Errorf("got %v, want %v", got, want)
	}
}
