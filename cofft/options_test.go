package cofft

import (
	"math"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestNewRefusesWhatCannotRun(t *testing.T) {
	for phrase, change := range map[string]func(*Options){
		"samples is 0":         func(o *Options) { o.Samples = 0 },
		"foresight is 65":      func(o *Options) { o.Foresight = 65 },
		"step limit is -1":     func(o *Options) { o.MaxSteps = -1 },
		"token limit is 0":     func(o *Options) { o.StepTokens = 0 },
		"temperatures is 0":    func(o *Options) { o.Temperatures = nil },
		"temperature is -1":    func(o *Options) { o.Temperatures[3] = -1 },
		"lambda is NaN":        func(o *Options) { o.Lambda = math.NaN() },
		"cosine's weight is 2": func(o *Options) { o.CosineWeight = 2 },
		"top share is 0":       func(o *Options) { o.TopShare = 0 },
		"alpha is +Inf":        func(o *Options) { o.Alpha = math.Inf(1) },
		"future's weight is 2": func(o *Options) { o.FutureWeight = 2 },
		"largest window is 2":  func(o *Options) { o.MaxWindow = 2 },
		"smallest window is 1": func(o *Options) { o.MinWindow = 1 },
		"stride is 0":          func(o *Options) { o.Stride = 0 },
		"epsilon is 0":         func(o *Options) { o.Epsilon = 0 },
		`normalization "max"`:  func(o *Options) { o.Normalization = "max" },
		"description":          func(o *Options) { o.Description = "" },
		"marker":               func(o *Options) { o.Marker = " " },
		`layers "first"`:       func(o *Options) { o.Layers = "first" },
	} {
		options := Defaults()
		change(&options)
		_, err := New(says(done), options)
		testkit.Mentions(t, err, phrase)
	}
	testkit.Mentions(t, Options{}.Check(), "samples", "stride", "marker")
}

func TestLayers(t *testing.T) {
	for _, test := range []struct {
		layers Layers
		depth  int
		want   []int
	}{
		{LastLayers, 28, []int{24, 25, 26, 27}}, {MiddleLayers, 10, []int{2, 3, 4, 5, 6, 7}},
		{LastLayers, 2, []int{0, 1}}, {MiddleLayers, 1, []int{0}}, {"20, 14 - 16,15", 21, []int{14, 15, 16, 20}},
	} {
		same(t, string(test.layers), testkit.Must(test.layers.Of(test.depth)), test.want)
	}
	for _, layers := range []Layers{"", "-1", "3-", "5-3", "1,,2", "1-2-3", "last,1"} {
		_, err := layers.Of(28)
		testkit.Mentions(t, err, "cannot read", string(layers))
	}
	_, err := Layers("20-28").Of(28)
	testkit.Mentions(t, err, "no layer 28", "0 to 27")
}
