package cofft

import (
	"math"
	"testing"
)

func TestRelativeAttention(t *testing.T) {
	o, text, description := Defaults(), Map{0.03, 0.01}, Map{0.2, 0.2}
	o.Normalization = Softmax
	near(t, "softmax", o.Relative(text, description), 1/(1+math.Exp(-1)), 1/(1+math.E))
	near(t, "a cell that no description attends to", o.Relative(text, Map{1, 0}), 0, 1)
	o.Normalization = Sum
	near(t, "sum", o.Relative(text, description), 0.75, 0.25)
}

func TestAgreement(t *testing.T) {
	o := Defaults()
	o.Normalization = Sum
	// The top two of four cells: one is shared, of three in all.
	near(t, "half cosine, half IoU", Map{o.agreement(Map{4, 3, 0, 0}, Map{0, 4, 3, 0})}, (12.0/25+1.0/3)/2)
}

func TestCellsAreRankedBeforeTheSoftmax(t *testing.T) {
	o := Defaults()
	o.CosineWeight, o.Normalization = 0, Softmax
	// Both turn one-hot, after which they would agree in full.
	near(t, "IoU", Map{o.agreement(Map{1e4, 0, 2, 1, 0, 0, 0, 0, 0, 0}, Map{1e4, 0, 2, 0, 0, 0, 0, 0, 0, 1})}, 2.0/4)
}

func TestTheEarlierOfEqualCellsRanksFirst(t *testing.T) {
	same(t, "top", Map{1, 2, 1, 1}.top(2), []bool{true, true, false, false})
}

func TestMapsOfZeros(t *testing.T) {
	o, zeros := Defaults(), make(Map, 100)
	o.Normalization = Softmax
	near(t, "cosine", Map{cosine(zeros, even), cosine(zeros, zeros)}, 0, 0)
	near(t, "softmax", o.Relative(Map{0, 0}, Map{0, 0}), 0.5, 0.5)
	o.Normalization = Sum
	near(t, "sum", o.Relative(Map{0, 0}, Map{0, 0}), 0, 0)
	gate := o.weigh(grid, grid.Box, zeros, zeros, zeros)
	near(t, "gate", Map{gate.Best, gate.Mean, gate.Margin}, 0, 0, 0)
	same(t, "open", gate.Open(), false)
}
